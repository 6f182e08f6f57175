import sys

from cvae_dmp_planner.cli import main

sys.exit(main())
