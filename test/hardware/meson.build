# They all need the simulated PMU, or x86 instructions. The guest has arm64's share.
if host_machine.cpu_family() != 'x86_64'
  subdir_done()
endif

hardware_uses = static_library(
  'uses',
  ['clocks.c', 'edges.c', 'host.c', 'machine.c', 'main.c', 'trap.c'],
  c_args: '-mno-red-zone', # Changing the flags pushes to the stack.
  override_options: test_options,
)
hardware_programs = [executable('uses', link_whole: hardware_uses, dependencies: [harness, papi])]
papi_archive = cc.find_library('papi', static: true, required: false)
if papi_archive.found()
  hardware_programs += executable(
    'uses-static',
    link_whole: hardware_uses,
    dependencies: [harness, papi_archive, cc.find_library('pfm')],
  )
endif

test(
  'hardware',
  executable(
    'hardware_test',
    'hardware_test.cpp',
    objects: preload_test.extract_objects('comparison.cpp'),
    dependencies: test_support,
    override_options: test_options,
  ),
  protocol: 'gtest',
  depends: [papifast_library] + rig_targets + hardware_programs,
  timeout: 300,
)
