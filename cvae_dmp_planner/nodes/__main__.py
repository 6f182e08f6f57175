import sys

from cvae_dmp_planner.nodes.bringup.node_main import main

sys.exit(main(sys.argv[1], sys.argv[2:]))
