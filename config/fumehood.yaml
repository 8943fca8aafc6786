# The compose stack reads this file, and picks up changes as it runs. See docs/configuration.md.
#
# To add a library, uncomment these three lines and run:
#   docker compose exec worker fumehood images build ml
#
# templates:
#   ml:
#     pip: [scikit-learn]
