foreach header, package : {'papi.h': 'libpapi-dev', 'perfmon/pfmlib.h': 'libpfm4-dev'}
  if not cc.has_header(header)
    error('@0@ is missing: install @1@, or add its directory to CFLAGS with -I'.format(header, package))
  endif
endforeach

preload_sources = files(
  'base/lock.c',
  'base/message.c',
  'base/system.c',
  'config/parse.c',
  'config/settings.c',
  'descriptors/control.c',
  'descriptors/counts.c',
  'descriptors/group.c',
  'descriptors/hooks.c',
  'descriptors/loan.c',
  'descriptors/multiplex.c',
  'descriptors/open.c',
  'descriptors/pages.c',
  'descriptors/read.c',
  'descriptors/rivals.c',
  'descriptors/solitude.c',
  'descriptors/table.c',
  'descriptors/thread.c',
  'descriptors/verify.c',
  'eventset/describe.c',
  'eventset/formula.c',
  'eventset/plan.c',
  'eventset/served.c',
  'attach/glibc.c',
  'attach/object.c',
  'attach/papi.c',
  'attach/pfm.c',
  'attach/scope.c',
  'wrappers/general.c',
  'wrappers/hot.c',
  'wrappers/lifecycle.c',
  'wrappers/routed.c',
  'wrappers/routing.c',
)
if host_machine.cpu_family() == 'aarch64'
  preload_sources += files('arch/aarch64/readers.S')
endif
subdir('stats')

preload_includes = [public_includes, include_directories('.')]
preload_c_args = ['-D_GNU_SOURCE', '-DPAPIFAST_VERSION="@0@"'.format(meson.project_version())]
preload_c_args += cc.get_supported_arguments(
  # On arm64 the guard would make the dynamic loader a second dependency.
  '-fno-stack-protector',
  # Loops over a few counters must not become calls to memcpy or memset, or vector code.
  '-fno-tree-loop-distribute-patterns',
  '-fno-tree-vectorize',
)
preload_link_args = [
  '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  '-Wl,-z,now,-z,relro,-z,nodelete',
]

papifast_library = shared_library(
  'papifast',
  preload_sources,
  c_args: preload_c_args,
  link_args: preload_link_args,
  link_depends: 'exports.map',
  include_directories: preload_includes,
  gnu_symbol_visibility: 'hidden',
  install: true,
)
