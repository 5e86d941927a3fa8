foreach header, package : {'papi.h': 'libpapi-dev', 'perfmon/pfmlib.h': 'libpfm4-dev'}
  if not cc.has_header(header)
    error('@0@ is missing: install @1@, or add its directory to CFLAGS with -I'.format(header, package))
  endif
endforeach

preload_sources = files(
  'api/entries.c',
  'api/exports.c',
  'api/leased.c',
  'api/locked.c',
  'api/recorded.c',
  'api/routes.c',
  'api/routing.c',
  'api/serving.c',
  'api/startup.c',
  'api/thunks.c',
  'api/verified.c',
  'base/lock.c',
  'base/message.c',
  'base/system.c',
  'base/table.c',
  'base/undo.c',
  'config/parse.c',
  'config/settings.c',
  'kernel/group.c',
  'kernel/multiplexed.c',
  'kernel/pages.c',
  'kernel/pinned.c',
  'kernel/probes.c',
  'kernel/trust.c',
  'sets/binding.c',
  'sets/describe.c',
  'sets/formula.c',
  'sets/lifetime.c',
  'sets/plan.c',
  'sets/set.c',
  'sets/start.c',
  'sets/visits.c',
  'views/backlog.c',
  'views/clocks.c',
  'views/control.c',
  'views/decoy.c',
  'views/descriptors.c',
  'views/hooks.c',
  'views/ioctls.c',
  'views/lease.c',
  'views/life.c',
  'views/on_lease.c',
  'views/open.c',
  'views/owner.c',
  'views/parking.c',
  'views/reads.c',
  'views/view.c',
)
preload_arch = get_option('generic') ? 'generic' : host_machine.cpu_family()
if preload_arch in ['x86_64', 'aarch64']
  foreach name : ['code.c', 'decode.c', 'jump.c']
    preload_sources += files('arch' / preload_arch / name)
  endforeach
else
  preload_sources += files('arch/generic/decode.c', 'arch/generic/jump.c')
endif
if preload_arch == 'aarch64'
  preload_sources += files('arch/aarch64/readers.S')
endif
subdir('attach')
subdir('stats')

preload_includes = [public_includes, include_directories('.')]
preload_c_args = ['-D_GNU_SOURCE', '-DPAPIFAST_VERSION="@0@"'.format(meson.project_version())]
preload_c_args += get_option('generic') ? ['-DPAPIFAST_GENERIC'] : []
preload_c_args += get_option('checks') ? ['-DPAPIFAST_CHECKS'] : []
preload_c_args += cc.get_supported_arguments(
  # On arm64 the guard would make the dynamic loader a second dependency.
  '-fno-stack-protector',
  # Its checked calls are missing from musl, whose programs must still start.
  '-Wp,-U_FORTIFY_SOURCE', # RPM defines it with -Wp, which comes after a plain -U.
  # Through the global offset table, a call could come back by the program's redirected import.
  '-fplt',
  # Every instruction of a region's edge is counted, so there is no frame chain.
  '-fomit-frame-pointer',
  # Loops over a few counters must not become calls to memcpy or memset, or vector code.
  '-fno-tree-loop-distribute-patterns',
  '-fno-tree-vectorize',
  # On arm64 each atomic operation would be a call.
  host_machine.cpu_family() == 'aarch64' ? '-mno-outline-atomics' : [],
)
preload_link_args = [
  '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  '-Wl,-z,now,-z,relro,-z,nodelete',
  '-Wl,--sort-section=name', # For SPARSE in base/hints.h.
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
