apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: train-trainer
spec:
  runtimeRef: {name: torch-muster, kind: TrainingRuntime}
  trainer:
    numNodes: 2
    numProcPerNode: 1
    # Not "command", which would replace `muster run --`. The Trainer gives torchrun its flags in PET_* variables.
    args: [torchrun, /examples/ddp.py]
