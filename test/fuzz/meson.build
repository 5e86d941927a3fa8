# libFuzzer comes only with Clang, whichever compiler builds the rest.
fuzz_target_source = files('log_fuzzer.cpp')
fuzzers = []
clang = find_program('clang++', required: false)
if clang.found()
  runtime = run_command(
    clang,
    '-print-file-name=libclang_rt.fuzzer-@0@.a'.format(build_machine.cpu_family()),
    check: false,
  )
  if fs.is_absolute(runtime.stdout().strip())
    fuzzers += custom_target(
      'log_fuzzer',
      input: fuzz_target_source + log_parser_sources,
      output: 'log_fuzzer',
      depend_files: log_parser_headers,
      command: [
        clang,
        ['-std=c++20', '-gline-tables-only', '-D_GLIBCXX_ASSERTIONS'],
        ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all'],
        ['-I', meson.project_source_root() / 'include'],
        ['-I', meson.project_source_root() / 'src/tool'],
        ['@INPUT@', '-o', '@OUTPUT@', '-lfmt', '-lz'],
      ],
    )
  endif
endif

test(
  'fuzz',
  executable(
    'fuzz_test',
    'fuzz_test.cpp',
    fuzz_target_source,
    dependencies: [test_support, tool_dependency],
    override_options: test_options,
  ),
  protocol: 'gtest',
  depends: fuzzers,
  timeout: 300,
)
