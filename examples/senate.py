"""
Votes in the Senate
===================

An Ising graph of the 109th US Senate's votes. Needs R with the package pscl for the data.
"""

import pandas as pd

import hdglasso as hg
from hdglasso.r_compat import RSession

with RSession() as r:  # the first voter is the President
    votes, senators, party = r.run(
        """
        data(s109, package = "pscl")
        list(t(s109$votes[-1, ]), rownames(s109$votes)[-1], s109$legis.data$party[-1])
        """
    )
yeas = pd.DataFrame(votes == 1, columns=senators)  # an absence counts as a nay

graph = hg.select(hg.ising_path(yeas, n_lambdas=20, lambda_min_ratio=0.05), "ebic").best
edges, party_of = graph.edges(), pd.Series(party, senators)
within = (edges["source"].map(party_of) == edges["target"].map(party_of)).sum()
print(f"{within} of {len(edges)} edges join senators of one party")
graph.plot(groups=party_of, title="The 109th Senate").savefig("senate.png", dpi=100)
