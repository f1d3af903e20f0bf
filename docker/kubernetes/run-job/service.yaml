# Gives pod 0 the name train-run-0.train-run. Muster needs none, but without its prefix the job does.
apiVersion: v1
kind: Service
metadata:
  name: train-run
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {job-name: train-run}
