"""python -m validation.benchmarks [names]. Prints Markdown tables; needs Linux for its memory figures."""

import argparse

from validation.benchmarks import (
    designs,
    diaries,
    from_r,
    graphs,
    huge_methods,
    ising_designs,
    ising_speed,
    joint,
    large,
    latent_graphs,
    lectures,
    measuring,
    mixed,
    omics,
    other_graphs,
    paths,
    questionnaire,
    ranks_and_groups,
    resampling,
    scale,
    selection,
    small,
    studies,
    wide,
)
from validation.benchmarks.publishing import publish

BENCHMARKS = {
    "graphs": graphs.run_graphs,
    "graph-speed": graphs.run_graph_speed,
    "designs": designs.run_designs,
    "design-comparisons": designs.run_design_comparisons,
    "var-graphs": diaries.run_var_graphs,
    "var-comparisons": diaries.run_var_comparisons,
    "var-speed": diaries.run_var_speed,
    "paths": paths.run_paths,
    "studies": studies.run_studies,
    "long-paths": studies.run_long_paths,
    "single": paths.run_single,
    "small-fits": small.run_small_fits,
    "batches": small.run_batches,
    "wide": wide.run_wide,
    "resampling": resampling.run_resampling,
    "threads": paths.run_threads,
    "neighborhood": huge_methods.run_neighborhood,
    "tiger": huge_methods.run_tiger,
    "huge-glasso": huge_methods.run_huge_glasso,
    "selection": selection.run_selection,
    "questionnaire": questionnaire.run_questionnaire,
    "omics": omics.run_omics,
    "edge-tests": omics.run_edge_tests,
    "omics-criteria": omics.run_criteria,
    "joint": joint.run_joint,
    "rank-speed": ranks_and_groups.run_rank_speed,
    "joint-speed": ranks_and_groups.run_joint_speed,
    "joint-scale": joint.run_joint_scale,
    "joint-graphs": other_graphs.run_joint_graphs,
    "ising-graphs": other_graphs.run_ising_graphs,
    "ising-designs": ising_designs.run_ising_designs,
    "ising-comparisons": ising_designs.run_ising_comparisons,
    "ising-speed": ising_speed.run_ising_speed,
    "mixed-graphs": mixed.run_mixed_graphs,
    "mixed-speed": mixed.run_mixed_speed,
    "communities": mixed.run_communities,
    "from-r": from_r.run_from_r,
    "bootstrap-from-r": from_r.run_bootstrap_from_r,
    "criteria": selection.run_criteria,
    "lectures": lectures.run_lectures,
    "scale": scale.run_scale,
    "large": large.run_large,
    "million": large.run_million,
    "tall": large.run_tall,
    "latent-graphs": latent_graphs.run_latent_graphs,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--seed", type=int, help="draw other data for paths, single and threads")
    parser.add_argument("--quick", action="store_true", help="leave out the slow peers and the largest size")
    parser.add_argument("--plot", metavar="FILE", help="where paths saves its figure")
    parser.add_argument("--rows", metavar="REGEX", help="for wide: only the rows whose interface and feature match")
    parser.add_argument("--write", action="store_true", help="put the tables into the manual, too")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {unknown.pop()}")
    for name in options.names or BENCHMARKS:
        print(f"\n## {name}")
        measuring.TABLES.clear()
        BENCHMARKS[name](options)
        if options.write:
            publish(name, measuring.TABLES)
