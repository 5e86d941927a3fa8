# Refuses now what would fail to compile later. papifast(1) has the same versions in a table.
if cc.get_id() == 'gcc' and cc.version().version_compare('< 8')
  error('papifast needs GCC 8 or later, or Clang, and this is GCC @0@: name another in CC'.format(cc.version()))
endif

# LLVM's libunwind.h lacks this macro, and is another library's.
with_stacks = cc.has_header_symbol('libunwind.h', 'UNW_VERSION_MAJOR', required: get_option('stacks'))
summary({'command': get_option('tool'), 'call stacks (libunwind)': with_stacks}, bool_yn: true)

missing = []
if get_option('tool') or get_option('tests')
  # The C++ library decides, since Clang may be using an old GCC's.
  probe = '''#include <charconv>
    #include <numbers>
    #include <span>
    auto parse(std::span<char> text, double &value) {
        return std::from_chars(text.data(), text.data() + text.size(), value);
    }'''
  compiler = 'GCC 11 or later, or Clang with its C++ library (found @0@; CXX names another)'
  if not add_languages('cpp', native: false, required: false)
    missing += compiler.format('no C++ compiler')
  else
    cxx = meson.get_compiler('cpp')
    if not cxx.compiles(probe, args: '-std=c++20', name: 'C++20')
      missing += compiler.format(cxx.get_id() + ' ' + cxx.version())
    endif
  endif
endif

if get_option('tool') and missing.length() == 0
  # Only Boost's headers are used, and newer Mesons do not find those without a compiled library.
  if not dependency('boost', required: false).found() and cxx.has_header('boost/version.hpp')
    number = cxx.get_define('BOOST_VERSION', prefix: '#include <boost/version.hpp>').to_int()
    headers = declare_dependency(version: '@0@.@1@'.format(number / 100000, number / 100 % 1000))
    meson.override_dependency('boost', headers)
  endif

  foreach name, oldest : {
    'boost': '1.74',
    'CLI11': '2.1',
    'fmt': '8',
    'icu-uc': '',
    'libdw': '',
    'libelf': '',
    'nlohmann_json': '3.10',
    'zlib': '',
  }
    library = dependency(name, required: false)
    wanted = oldest == '' ? name : '@0@ @1@ or later'.format(name, oldest)
    if not library.found()
      missing += wanted + ' (not found)'
    elif oldest != '' and library.version().version_compare('< ' + oldest)
      missing += '@0@ (found @1@)'.format(wanted, library.version())
    endif
  endforeach
endif

if missing.length() > 0
  error(
    '\n  '.join(['The papifast command and the tests need:'] + missing)
    + '\nFor the library alone, add -Dtool=false -Dtests=false -Dbenchmarks=false.'
    + '\nsrc/install/make-tarball builds the command with a toolchain of its own.',
  )
endif
