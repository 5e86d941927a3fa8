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
kernel_links = {'kernel': [papi]}
papi_archive = cc.find_library('papi', static: true, required: false)
if papi_archive.found()
  kernel_links += {'kernel-static': [papi_archive, cc.find_library('pfm')]}
endif
stats_kernels = []
foreach name, libraries : kernel_links
  stats_kernels += executable(
    name,
    'kernel.c',
    link_args: '-Wl,-z,now',
    dependencies: libraries + system_libraries,
    override_options: ['optimization=2', 'debug=true'],
  )
endforeach

stats_test = executable(
  'stats_test',
  'recorder_test.cpp',
  'regions_test.cpp',
  'sidecar_test.cpp',
  dependencies: [test_support, tool_dependency],
  override_options: test_options,
)
test(
  'stats',
  stats_test,
  args: '--gtest_filter=-Guest/*',
  protocol: 'gtest',
  depends: [papifast_tool, papifast_library, stats_workload, stats_plugin] + stats_kernels + rig_targets,
  timeout: 300,
)
test(
  'guest-overhead',
  stats_test,
  args: '--gtest_filter=Guest/*',
  protocol: 'gtest',
  suite: 'guest',
  depends: [papifast_library] + stats_kernels,
  timeout: 1500,
)
