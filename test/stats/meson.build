stats_workload = executable(
  'workload',
  'workload.c',
  c_args: '-D_GNU_SOURCE',
  link_args: '-Wl,-z,now',
  link_with: static_library(
    'untabled',
    'untabled.c',
    c_args: ['-g0', '-fno-asynchronous-unwind-tables', '-fno-unwind-tables', '-fno-omit-frame-pointer'],
  ),
  dependencies: [papi, dependency('threads'), cc.find_library('dl')],
  override_options: ['debug=true'],
)
stats_plugin = shared_module(
  'plugin',
  'plugin.cpp',
  name_prefix: '',
  link_args: '-Wl,--build-id',
  dependencies: [papi, dependency('threads')],
)

test(
  'stats',
  executable(
    'stats_test',
    'recorder_test.cpp',
    'sidecar_test.cpp',
    dependencies: [test_support, tool_dependency],
    override_options: test_options,
  ),
  protocol: 'gtest',
  depends: [papifast_tool, papifast_library, stats_workload, stats_plugin] + rig_targets,
  timeout: 300,
)
