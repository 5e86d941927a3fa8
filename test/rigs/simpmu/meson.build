simulator_dependencies = [cc.find_library('dl', required: false), dependency('threads')]

rig_targets += [
  shared_module(
    'simpmu',
    ['kernel.c', 'pmu.c', 'intercept.c'],
    dependencies: simulator_dependencies,
    gnu_symbol_visibility: 'hidden',
  ),
  shared_module(
    'simpmu-timing',
    ['timing.c', 'intercept.c'],
    dependencies: simulator_dependencies,
    gnu_symbol_visibility: 'hidden',
  ),
]
