"""
Brain regions
=============

The functional connections of 28 regions, from 250 volumes of an fMRI scan that comes with the NIPY developers' package
nitime. Consecutive volumes are alike, which the tests allow for. The signals of white matter, the ventricles and the
whole brain are covariates.
"""

from importlib.metadata import distribution

import pandas as pd

import hdglasso as hg

scan = pd.read_csv(distribution("nitime").locate_file("nitime/data/fmri_timeseries.csv"))
scan = scan.rename(columns={"APHG": "LAntPHG"})  # the only name without its side

graph = hg.find_graph(scan, covariates=["WM", "Vent", "Brain"])
edges = graph.edges()
n_twins = (edges["source"].str[1:] == edges["target"].str[1:]).sum()
print(f"{len(scan)} volumes have an effective sample size of {graph.effective_n:.0f}")
print(f"{n_twins} of the {len(edges)} edges join a region to its twin in the other hemisphere")

sides = ["left" if region.startswith("L") else "right" for region in graph.labels]
graph.plot(groups=sides, names=[region[1:] for region in graph.labels]).savefig("brain_regions.png", dpi=100)
