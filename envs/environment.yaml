name: spectrisk
channels: [conda-forge]
dependencies: [python]
