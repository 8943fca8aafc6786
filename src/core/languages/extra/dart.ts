import { COMPILER_LIMITS } from '../default-limits.js';
import { CONDA_DIR, type LanguageDefinition } from '../definition.js';

export const dart: LanguageDefinition = {
  name: 'dart',
  description: 'Dart with its core libraries.',
  filename: 'main.dart',
  conda: ['dart-sdk=3.12'],
  limits: COMPILER_LIMITS,
  version: ['dart', '--version'],
  // `dart compile kernel` runs this same compiler, but also prints a line of progress that can't be turned off.
  build: [
    'dartaotruntime',
    `${CONDA_DIR}/bin/snapshots/gen_kernel_aot.dart.snapshot`,
    `--platform=${CONDA_DIR}/lib/_internal/vm_platform.dill`,
    '--no-link-platform',
    '--enable-asserts',
    '--output={{program}}.dill',
    '{{main}}',
  ],
  run: ['dartvm', '--enable-asserts', '--old_gen_heap_size={{memoryMb}}', '{{program}}.dill'],
  errors: {
    depthLimit: /^Stack Overflow$/m,
    noMemory: /^Out of Memory$/m,
    missingPackage: /Couldn't resolve the package '(\w{1,100})'/,
  },
};
