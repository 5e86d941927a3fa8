rig_targets = [executable('probe', 'probe.c', dependencies: papi)]
