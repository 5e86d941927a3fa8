preload_sources += files(
  'glibc.c',
  'maps.c',
  'object.c',
  'papi.c',
  'pfm.c',
  'redirect.c',
  'scope.c',
  'served.c',
  'symtab.c',
  'symtab_hints.c',
)
