# An x86 guest runs these as they are built here. The tests cross-compile the scenarios for arm64.
on_x86 = host_machine.cpu_family() == 'x86_64'
guest_programs = [
  executable(
    'scenarios',
    'scenarios/counting.c',
    'scenarios/crowding.c',
    'scenarios/edges.c',
    'scenarios/harness.c',
    'scenarios/kernel.c',
    'scenarios/lifetimes.c',
    'scenarios/multiplex.c',
    'scenarios/parking.c',
    'scenarios/regions.c',
    'scenarios/sampling.c',
    '../hardware/trap.c',
    link_args: '-Wl,-z,now', # Lazy binding would add page faults and instructions to a first call.
    dependencies: [papi, system_libraries],
    override_options: ['optimization=2', 'debug=false'],
    build_by_default: on_x86,
  ),
]
if on_x86
  guest_programs += [executable('check', '../rigs/guest/check.c'), preload_test] + test_programs
  guest_programs += get_option('tool') ? [doctor_test, doctor_helper, papifast_tool] : []
endif

guest_test = executable(
  'guest_test',
  'guest_test.cpp',
  dependencies: test_support,
  override_options: test_options,
)
# Apart, so that the boots can run side by side. guests.hpp names the guests.
foreach name, guests : {
  'arm64': ['arm64', 'arm64smp'],
  'debian13': ['debian13'],
  'x86': ['x86'],
  'newest': ['newest'],
  'x86-short': ['x86smp', 'hybrid', 'noclock'],
  'papi-examples': [],
}
  filters = guests.length() == 0 ? ['PapisOwnTests.*'] : []
  foreach guest : guests
    filters += ['*/' + guest, '*/' + guest + '_*']
  endforeach
  test(
    'guest-' + name,
    guest_test,
    args: '--gtest_filter=' + ':'.join(filters),
    protocol: 'gtest',
    suite: 'guest',
    depends: [papifast_library] + rig_targets + (on_x86 ? guest_programs : []),
    priority: 10,
    timeout: 1500,
  )
endforeach
