redirect_root = '../../src/preload'
redirect_cpu = host_machine.cpu_family()
redirect_settings = declare_dependency(
  compile_args: '-D_GNU_SOURCE',
  include_directories: preload_includes,
  dependencies: cc.find_library('dl', required: false),
)
symtab_sources = files(
  redirect_root / 'arch' / (redirect_cpu == 'aarch64' ? 'aarch64' : 'x86_64') / 'code.c',
  redirect_root / 'attach/maps.c',
  redirect_root / 'attach/object.c',
  redirect_root / 'attach/opening.c',
  redirect_root / 'attach/symtab.c',
  redirect_root / 'base/system.c',
)

# Both CPUs' decoders are checked on any host.
redirect_programs = []
fuzzed_sources = {'symtab': files('symtab_fuzzer.c') + symtab_sources}
jump_libraries = {}
foreach cpu : ['x86_64', 'aarch64']
  sources = files(redirect_root / 'arch' / cpu / 'decode.c', redirect_root / 'arch' / cpu / 'jump.c')
  fuzzed_sources += {cpu: files('jump_fuzzer.c') + sources}
  jump_libraries += {cpu: static_library('jump_' + cpu, sources, dependencies: redirect_settings)}
  redirect_programs += executable(
    'survey_' + cpu,
    'survey.c',
    link_with: jump_libraries[cpu],
    dependencies: redirect_settings,
  )
endforeach

if redirect_cpu not in jump_libraries
  subdir_done()
endif

attach_library = static_library(
  'attach',
  symtab_sources,
  redirect_root / 'attach/redirect.c',
  redirect_root / 'attach/symtab_hints.c',
  link_with: jump_libraries[redirect_cpu],
  dependencies: redirect_settings,
)
attach = declare_dependency(link_with: attach_library, dependencies: redirect_settings)

# From a library the replacements are out of a direct jump's reach; from the program they are not.
prologues = files(redirect_cpu / 'prologues.S')
prologues_library = shared_library(
  'prologues',
  prologues,
  c_args: '-DLANDING_PADS',
  link_args: '-nostartfiles', # They would cost it its BTI mark.
)
entries = static_library('entries', 'entries.c', dependencies: attach, override_options: test_options)
redirect_programs += [
  executable('entries_library', link_whole: entries, link_with: prologues_library),
  executable('entries_pie', prologues, link_whole: entries, pie: true),
  executable('entries_fixed', prologues, link_whole: entries, link_args: '-no-pie'),
  executable(
    'entries_generic',
    redirect_root / 'arch/generic/jump.c',
    dependencies: redirect_settings,
    link_whole: entries,
    link_with: prologues_library,
  ),
]

finder = static_library('finder', 'finder.c', dependencies: attach, override_options: test_options)
redirect_programs += executable('finder', link_whole: finder)
if cc.links('int main(void) { return 0; }', args: ['-l:libpapi.a', '-lpfm'], name: 'libpapi.a')
  static_papi = ['-Wl,-u,PAPI_library_init', '-l:libpapi.a', '-lpfm', '-pthread']
  redirect_programs += [
    executable('finder_pie', link_whole: finder, link_args: static_papi, pie: true),
    executable(
      'finder_fixed',
      link_whole: finder,
      link_args: static_papi + ['-no-pie', '-Wl,--gc-sections,--hash-style=sysv,--build-id=none'],
    ),
    executable(
      'session',
      'session.c',
      dependencies: attach,
      link_args: static_papi,
      override_options: test_options,
    ),
  ]
endif

# libFuzzer comes only with Clang, whichever compiler builds the rest.
clang_c = find_program('clang', required: false)
if clang_c.found()
  runtime = run_command(
    clang_c,
    '-print-file-name=libclang_rt.fuzzer-@0@.a'.format(build_machine.cpu_family()),
    check: false,
  )
  if fs.is_absolute(runtime.stdout().strip())
    foreach name, sources : fuzzed_sources
      redirect_programs += custom_target(
        'fuzzer_' + name,
        input: sources,
        output: 'fuzzer_' + name,
        # This one is rebuilt when a header changes.
        depends: jump_libraries.get(name, attach_library),
        command: [
          clang_c,
          ['-std=gnu11', '-gline-tables-only', '-D_GNU_SOURCE', '-I', meson.project_source_root() / 'src/preload'],
          ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all'],
          ['@INPUT@', '-o', '@OUTPUT@'],
        ],
      )
    endforeach
  endif
endif

alias_target('redirect_programs', redirect_programs)
foreach name : ['decoder', 'entries', 'symtab']
  test(
    'redirect-' + name,
    # Debian's Capstone is for Debian's Python, which need not be the first on the PATH.
    find_program('/usr/bin/python3', 'python3'),
    args: files(name + '_test.py'),
    env: {'TEST_BUILD_DIR': meson.project_build_root(), 'PYTHONDONTWRITEBYTECODE': '1'},
    depends: redirect_programs,
    timeout: 300,
  )
endforeach
