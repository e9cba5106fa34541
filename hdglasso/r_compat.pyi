from r_compat import *  # noqa: F403
