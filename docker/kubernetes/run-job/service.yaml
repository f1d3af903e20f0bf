# Gives pod 0 the name train-run-0.train-run. The other pods dial it.
apiVersion: v1
kind: Service
metadata:
  name: train-run
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {job-name: train-run}
