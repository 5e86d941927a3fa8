preload_sources = files('base/lock.c', 'base/message.c', 'base/system.c', 'config/parse.c', 'config/settings.c', 'loader/object.c')
papifast_library = shared_library('papifast', preload_sources, c_args: ['-D_GNU_SOURCE'], include_directories: public_includes, gnu_symbol_visibility: 'hidden', install: true)
