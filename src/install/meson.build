prefix = get_option('prefix')
datadir = get_option('datadir')
if (prefix / get_option('libdir')).contains(' ') or (prefix / get_option('libdir')).contains(':')
  warning('LD_PRELOAD cannot express a path with a space or a colon: choose another --prefix')
endif

# Both generated files find the rest of the tree from their own place, so that it can be moved.
# `here` and `prefix` are how each file's language spells its own directory and the tree's root.
generated = [
  {
    'input': 'papifast.pc.in',
    'output': 'papifast.pc',
    'directory': get_option('libdir') / 'pkgconfig',
    'here': '${pcfiledir}',
    'prefix': '${prefix}',
  },
  {
    'input': 'modulefile.in',
    'output': meson.project_version(),
    'directory': datadir / 'modules/modulefiles/papifast',
    'here': '$here',
    'prefix': '$prefix',
  },
]
foreach file : generated
  root = prefix
  if not fs.is_absolute(file['directory'])
    root = file['here']
    foreach part : file['directory'].split('/')
      root = root / '..'
    endforeach
  endif
  values = {'version': meson.project_version(), 'prefix': root}
  foreach name : ['bindir', 'libdir', 'includedir', 'mandir']
    values += {name: file['prefix'] / get_option(name)}
  endforeach
  configure_file(
    input: file['input'],
    output: file['output'],
    configuration: values,
    install_dir: file['directory'],
  )
endforeach

install_headers('../../include/papifast/log.h', '../../include/papifast/reason.h', subdir: 'papifast')
install_data('../../LICENSE', rename: 'copyright', install_dir: datadir / 'doc/papifast')

if get_option('tool')
  install_data(
    'completions/papifast.bash',
    rename: 'papifast',
    install_dir: datadir / 'bash-completion/completions',
  )
  install_data(
    'completions/papifast.zsh',
    rename: '_papifast',
    install_dir: datadir / 'zsh/site-functions',
  )
endif
