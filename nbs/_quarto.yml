# The site's settings are in the project's top-level _quarto.yml.
project:
  type: website
metadata-files: [../_quarto.yml, nbdev.yml]
