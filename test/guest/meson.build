guest_test = executable(
  'guest_test',
  'guest_test.cpp',
  dependencies: test_support,
  override_options: test_options,
)
# Apart, so that the boots can run side by side.
foreach name, filter : {'papi-7.0': 'Papi70/*', 'papi-7.1': 'Papi71/*', 'papi-examples': 'PapisOwnTests.*'}
  test(
    'guest-' + name,
    guest_test,
    args: '--gtest_filter=' + filter,
    protocol: 'gtest',
    suite: 'guest',
    depends: [papifast_library] + rig_targets,
    priority: 10,
    timeout: 1500,
  )
endforeach

# The tests cross-compile these. This target only tells the linters how to read them.
executable(
  'scenarios',
  'scenarios/counting.c',
  'scenarios/edges.c',
  'scenarios/harness.c',
  'scenarios/kernel.c',
  'scenarios/lifetimes.c',
  'scenarios/multiplex.c',
  'scenarios/regions.c',
  'scenarios/sampling.c',
  '../hardware/trap.c',
  dependencies: [papi, dependency('threads')],
  build_by_default: false,
)
