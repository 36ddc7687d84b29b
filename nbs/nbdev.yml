project:
  output-dir: _docs

website:
  title: "audr"
  site-url: ""
  description: "Unsupervised continual learning: train an image encoder on a stream of tasks without forgetting"
  repo-branch: main
  repo-url: ""
