import sys

from hdglasso.cli import main

sys.exit(main())
