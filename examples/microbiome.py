"""
A microbiome
============

Associations among the common taxa in 56 samples of soil, from Zhou et al. Counts are compositional, so their centred
log-ratios are fitted, with an adjustment for sequencing depth. Needs R's phyloseq for the data.
"""

import pandas as pd

import hdglasso as hg
from hdglasso.r_compat import RSession

with RSession() as r:
    values, taxa = r.run(
        "data(soilrep, package = 'phyloseq'); x <- soilrep@otu_table@.Data; list(unname(t(x)), rownames(x))"
    )
counts = pd.DataFrame(values, columns=taxa)

common = hg.filter_variables(counts, min_prevalence=0.5).data
graph = hg.find_graph(common, transform="clr")
print(f"{graph.n_edges} edges among {graph.n_variables} taxa")
graph.plot(groups="louvain", min_component=2).savefig("microbiome.png", dpi=100)
