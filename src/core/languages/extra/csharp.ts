import { COMPILER_LIMITS } from '../default-limits.js';
import { CONDA_DIR, type LanguageDefinition } from '../definition.js';

const DOTNET_DIR = `${CONDA_DIR}/lib/dotnet`;
/** The compiler is called directly, because `dotnet build` takes seconds, and wants a project and a package index. */
const COMPILER_DIR = '/opt/csharp';

/** A new project has these namespaces in scope, so models often leave their `using` lines out. */
const IMPLICIT_USINGS = [
  'System',
  'System.Collections.Generic',
  'System.IO',
  'System.Linq',
  'System.Net.Http',
  'System.Threading',
  'System.Threading.Tasks',
];

const PREPARE_COMPILER = `mkdir ${COMPILER_DIR} && cd ${COMPILER_DIR}
ln -s ${DOTNET_DIR}/dotnet /usr/local/bin/dotnet
ln -s ${DOTNET_DIR}/sdk/*/Roslyn/bincore roslyn
printf 'global using %s;\\n' ${IMPLICIT_USINGS.join(' ')} >usings.cs
printf -- '-reference:%s\\n' ${DOTNET_DIR}/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll >references.rsp
version="$(ls ${DOTNET_DIR}/shared/Microsoft.NETCore.App)"
printf '{"runtimeOptions":{"framework":{"name":"Microsoft.NETCore.App","version":"%s"}}}' "$version" >runtime.json`;

export const csharp: LanguageDefinition = {
  name: 'csharp',
  aliases: ['cs', 'c#', 'c-sharp', 'dotnet'],
  description: 'C# with the .NET SDK, and no NuGet packages.',
  filename: 'main.cs',
  conda: ['dotnet-sdk=10.0'],
  setup: [PREPARE_COMPILER],
  limits: COMPILER_LIMITS,
  // This prints the version of the runtime, which is the one that programs depend on.
  version: ['dotnet', '--list-runtimes'],
  env: {
    DOTNET_CLI_TELEMETRY_OPTOUT: '1',
    DOTNET_NOLOGO: '1',
    DOTNET_EnableDiagnostics: '0',
    DOTNET_PROCESSOR_COUNT: '{{cpus}}',
    DOTNET_GCHeapHardLimit: '{{memoryBytesHex}}',
    // The young generation is otherwise sized by the processor's cache, which can be larger than the memory limit.
    DOTNET_GCgen0size: '1000000',
  },
  build: [
    'dotnet',
    `${COMPILER_DIR}/roslyn/csc.dll`,
    '-nologo',
    '-optimize',
    '-unsafe',
    '-nullable:annotations',
    // Without this, calls to Debug.Assert would be left out.
    '-define:DEBUG;TRACE',
    '-debug:embedded',
    '-out:{{program}}.dll',
    `@${COMPILER_DIR}/references.rsp`,
    `${COMPILER_DIR}/usings.cs`,
    '{{main}}',
    '{{otherSources}}',
  ],
  run: ['dotnet', 'exec', '--runtimeconfig', `${COMPILER_DIR}/runtime.json`, '{{program}}.dll'],
  errors: {
    stackOverflow: /^Stack overflow\.$/m,
    noMemory: /System\.OutOfMemoryException|^Out of memory\.$/m,
    // Column 7 is that of the name in a `using` line. Elsewhere the compiler says the same of a misspelt type.
    missingPackage: /,7\): error CS0246: The type or namespace name '(\w{1,100})'/,
  },
};
