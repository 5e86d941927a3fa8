objects_of = {}
foreach target : test_programs
  objects_of += {target.name(): target.extract_all_objects(recursive: false)}
endforeach

caller = static_library('caller', 'caller.c', override_options: test_options)
rebinder = static_library('rebinder', 'rebinder.c', override_options: test_options)
appio = static_library('appio', 'appio.c', override_options: test_options)
now = '-Wl,-z,now'
ways_programs = [
  executable('forbid', 'forbid.c'),
  executable('caller', link_whole: caller, dependencies: [harness, papi]),
  executable('caller-pg', link_whole: caller, link_args: '-pg', dependencies: [harness, papi]),
  executable('loading-pg', objects: objects_of['loading'], link_args: '-pg', dependencies: harness),
  shared_module(
    'sequence',
    sequence_sources,
    dependencies: [harness, papi],
    override_options: test_options,
  ),
  executable('rebinder', link_whole: rebinder, link_args: now, dependencies: [harness, papi]),
  executable('host', 'host.c', export_dynamic: true, dependencies: harness),
  executable('appio-shared', link_whole: appio, dependencies: [harness, papi]),
  static_library('sequence-objects', objects: objects_of['sequence']),
  shared_module('wrappers', 'wrappers.c', c_args: '-fno-builtin', dependencies: system_libraries),
  shared_module('plugin-now', objects: objects_of['plugin'], link_args: now, dependencies: papi),
  shared_module(
    'plugin-mute',
    '../programs/plugin.c',
    c_args: ['-DKEEP_FRAME', '-DROUTE_IN_ENVIRONMENT'],
    gnu_symbol_visibility: 'hidden',
    dependencies: papi,
  ),
]

papi_archive = cc.find_library('papi', static: true, required: false)
pfm_archive = cc.find_library('pfm', static: true, required: false)
archives = [papi_archive, pfm_archive]
has_asan = cc.has_link_argument('-fsanitize=address')
if has_asan
  caller_asan = executable(
    'caller-asan',
    'caller.c',
    c_args: '-fsanitize=address',
    link_args: '-fsanitize=address',
    dependencies: [harness, papi],
    override_options: test_options,
  )
  ways_programs += caller_asan
endif

if papi_archive.found() and pfm_archive.found()
  shared_pfm = [papi_archive, cc.find_library('pfm')]
  foreach name, options : {
    'caller-pie': {'link_args': '-pie', 'dependencies': [harness, shared_pfm]},
    'caller-exported': {'export_dynamic': true, 'dependencies': [harness, archives]},
    'caller-partly-exported': {
      'link_args': '-Wl,--export-dynamic-symbol=PAPI_list_events',
      'dependencies': [harness, archives],
    },
    'caller-all-static': {'link_args': '-static', 'dependencies': [harness, archives]},
  }
    ways_programs += executable(name, link_whole: caller, kwargs: options)
  endforeach
  ways_programs += [
    executable('rebinder-static', link_whole: rebinder, link_args: now, dependencies: [harness, shared_pfm]),
    executable('own-names', 'own_names.c', dependencies: [harness, shared_pfm]),
    executable(
      'caller-fixed',
      'caller.c',
      c_args: '-fno-pie',
      link_args: '-no-pie',
      dependencies: [harness, archives],
    ),
    executable(
      'sequence-fixed',
      objects: objects_of['sequence'],
      link_args: '-no-pie',
      dependencies: [harness, archives],
    ),
    executable(
      'scenario-static',
      objects: objects_of['scenario-runner'],
      dependencies: [harness, shared_pfm, dependency('openmp')],
    ),
  ]
  if has_asan
    ways_programs += executable(
      'caller-asan-static',
      objects: caller_asan.extract_all_objects(recursive: false),
      link_args: '-fsanitize=address',
      dependencies: [harness, shared_pfm],
    )
  endif
  if 'fortran' in objects_of
    ways_programs += executable(
      'fortran-static',
      objects: objects_of['fortran'],
      link_language: 'fortran',
      dependencies: [harness, archives],
    )
  endif
endif

if get_option('tool')
  ways_programs += papifast_tool
endif

ways_test = executable(
  'ways_test',
  ['builds_test.cpp', 'guest_test.cpp', 'neighbours_test.cpp', 'safety_test.cpp', 'verify_test.cpp', 'ways_test.cpp'],
  objects: preload_test.extract_objects('comparison.cpp'),
  include_directories: public_includes,
  dependencies: test_support,
  override_options: test_options,
)
foreach name, filter : {'ways': '-*InGuest*', 'ways-guest': '*InGuest*'}
  test(
    name,
    ways_test,
    args: '--gtest_filter=' + filter,
    protocol: 'gtest',
    suite: name == 'ways' ? [] : 'guest',
    depends: [papifast_library] + rig_targets + test_programs + ways_programs,
    timeout: 900,
  )
endforeach

# The tests cross-compile this. The target only tells the linters how to read it.
static_library('in_guest', 'in_guest.c', dependencies: papi, build_by_default: false)
