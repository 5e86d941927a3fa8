repo:
  namespace: papifast
  api: v2.0
