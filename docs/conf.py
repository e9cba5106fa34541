"""Sphinx's settings, for build.py."""

import shutil

import hdglasso

project, release = "hdglasso", hdglasso.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_gallery.gen_gallery"]
exclude_patterns = ["examples"]
default_role = "py:obj"
myst_heading_anchors = 3

html_theme, html_title = "furo", f"hdglasso {release}"
html_show_copyright = html_copy_source = False
html_show_search_summary = False  # a browser would not fetch them from a folder

autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,BaseException,EmpiricalCovariance,Sequence",
    # scikit-learn's own, with its links; and what only a model's author calls
    "exclude-members": "get_metadata_routing,set_fit_request,set_score_request,dense_pair,without_entries_below",
}
autodoc_typehints, napoleon_use_ivar, napoleon_use_rtype, add_module_names = "none", True, False, False

sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",
    # Without R, the examples that take their data from it are shown but not run.
    "filename_pattern": r"\.py" if shutil.which("Rscript") else "covariances|image_patches",
    "write_computation_times": False,
    "download_all_examples": False,
    "notebook_extensions": set(),
    "capture_repr": (),
}
