rig_targets = [executable('probe', 'probe.c', dependencies: papi)]

if host_machine.cpu_family() == 'x86_64'
  subdir('simpmu')
endif
