"""Sphinx's settings, for build.py."""

import hdglasso

project, release = "hdglasso", hdglasso.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_gallery.gen_gallery"]
root_doc = "index"
exclude_patterns = ["examples"]
default_role = "py:obj"
myst_heading_anchors = 3

html_theme, html_title = "furo", f"hdglasso {release}"
html_static_path, html_css_files = ["print.css"], ["print.css"]
html_show_copyright = html_copy_source = False
html_show_search_summary = False  # a browser would not fetch them from a folder

FOR_AUTHORS_OF_MODELS = [
    *("keep_evidence", "note_sample", "predictability_in_rows", "n_chosen_edges", "own_part", "drawn_coefficients"),
    *("mean_over_ends", "dense_pair", "without_entries_below", "block_sizes", "linear_predictors", "bridged"),
    *("columns_at", "rows_at", "n_stored"),
]
OF_SCIKIT_LEARN = ["get_metadata_routing", "set_fit_request", "set_score_request"]  # their texts link to its manual
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,BaseException,EmpiricalCovariance,Sequence,Estimate",
    "exclude-members": ",".join(FOR_AUTHORS_OF_MODELS + OF_SCIKIT_LEARN),
}
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
napoleon_use_rtype = False
# So that several names may share one entry.
napoleon_use_param = False
napoleon_custom_sections = [("Attributes", "params_style")]

sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py",
    "within_subsection_order": "ExampleTitleSortKey",
    "write_computation_times": False,
    "download_all_examples": False,
    "notebook_extensions": set(),
    "capture_repr": (),
    "remove_config_comments": True,
}
