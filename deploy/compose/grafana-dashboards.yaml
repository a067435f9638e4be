apiVersion: 1
providers:
  - {name: truelag, folder: truelag, type: file, options: {path: /truelag/dashboards}}
