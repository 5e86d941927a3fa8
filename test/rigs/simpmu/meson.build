simulator_dependencies = [cc.find_library('dl', required: false), dependency('threads')]

rig_targets += [
  shared_module(
    'simpmu',
    [
      'controls.c',
      'entry.c',
      'host.c',
      'instructions.c',
      'intercept.c',
      'kernel.c',
      'mappings.c',
      'patch.c',
      'pmu.c',
    ],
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

test(
  'simulator',
  executable(
    'simpmu_test',
    'simpmu_test.cpp',
    dependencies: test_support,
    override_options: test_options,
  ),
  protocol: 'gtest',
  depends: rig_targets + [executable('check', 'check.c', dependencies: simulator_dependencies)],
)
