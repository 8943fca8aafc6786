// Programs that look for any difference between a new interpreter and one that was started ahead, or forked.
import type { Execution } from '../../../src/core/contract/execution.js';

export type Program = [name: string, code: string, fields?: object];

export function observable({ status, exitCode, signal, stdout, stderr, hints, artifacts, cases }: Execution) {
  return { status, exitCode, signal, stdout, stderr, hints, artifacts, cases: cases?.map((each) => each.stdout) };
}

export const files = (contents: Record<string, string>) => ({
  files: Object.entries(contents).map(([path, content]) => ({ path, content })),
});
export const ARGS = {
  args: ['', 'a b', '-x', 'é=😀'],
  env: { TOKEN: 'a=b é', EMPTY: '', NODE_ENV: 'test' },
  stdin: 'one\ntwo é\n',
};

export const PYTHON_PROGRAMS: Program[] = [
  [
    'its name and place',
    'import sys\nprint(__name__, __file__, __spec__, __package__, sys.argv, sys.orig_argv, sys.path, sys.executable, sys.flags, sorted(globals()))',
    ARGS,
  ],
  [
    'its modules',
    'import sys\nprint(sorted(sys.modules), getattr(sys.modules.get("sitecustomize"), "__file__", None), sorted(sys.path_importer_cache), len(sys.meta_path), len(sys.path_hooks))',
  ],
  [
    'its environment, and its children',
    'import os\nprint(dict(os.environ))\nos.system("env; ls /proc/self/fd; python3 -c \'import sys; print(sys.path)\'")',
    ARGS,
  ],
  [
    'its descriptors, signals and parent',
    'import os, signal\nprint(os.listdir("/proc/self/fd"), os.getppid(), os.getsid(0) == os.getpid(), os.getcwd(), [signal.getsignal(n) for n in (2, 13, 15)])',
  ],
  ['stdin', 'import sys\nprint(input(), sys.stdin.read(), sys.stdin.encoding, sys.stdout.write_through)', ARGS],
  ['no stdin', 'input()'],
  [
    'siblings',
    'import helper, pkg.inner, random\nprint(helper.__file__, pkg.inner.x, random.mine)',
    files({ 'helper.py': '', 'pkg/inner.py': 'x = 1', 'random.py': 'mine = 2' }),
  ],
  [
    'a sibling that start-up would have loaded',
    'import os, sitecustomize\nprint(os.sep, sitecustomize.__file__)',
    files({ 'os.py': '1/0', 'sitecustomize.py': 'print("mine")' }),
  ],
  [
    'a traceback',
    'import traceback\ndef f(): traceback.print_stack(); raise KeyError("é")\ntry: f()\nexcept Exception as e: raise ValueError from e',
  ],
  ['a syntax error', 'print(\n  1 +'],
  ['the depth of recursion', 'def f(n):\n    try: return f(n + 1)\n    except RecursionError: return n\nprint(f(0))'],
  [
    'an exit code, and atexit',
    'import atexit, sys, threading, time\natexit.register(print, "last")\nthreading.Thread(target=lambda: time.sleep(0.1) or print("thread")).start()\nsys.exit(3)',
  ],
  ['a signal', 'import os; os.abort()'],
  ['a file left open', 'f = open("out", "w"); f.write("flushed at exit")', { artifacts: ['out'] }],
  [
    'a pool of spawned processes',
    'import multiprocessing as m\nif __name__ == "__main__":\n    with m.get_context("spawn").Pool(2) as p: print(p.map(abs, [-1, -2]))',
  ],
  ['running out of memory, after a resize', 'print("up"); b"x" * (150 << 20)', { limits: { memoryMb: 128 } }],
  ['cases', 'import sys; print(input(), sys.argv)', { cases: [{ stdin: 'a', args: ['1'] }, { stdin: 'b' }] }],
  [
    'threads',
    'import os, threading\nt = threading.Thread(target=lambda: print(threading.current_thread().name)); t.start(); t.join()\nprint(threading.main_thread().name, threading.get_native_id() == os.getpid(), threading.active_count())',
  ],
  [
    'a pool of forked processes',
    'import multiprocessing as m\nwith m.get_context("fork").Pool(2) as p: print(p.map(abs, [-1, -2]))\nprint(m.current_process().name, m.parent_process())',
  ],
  ['a child that runs to the end', 'import atexit, os\natexit.register(print, "last")\nif os.fork(): os.wait()'],
  [
    'handling of signals',
    'import os, signal, time\nprint(signal.pthread_sigmask(signal.SIG_BLOCK, []), [signal.getsignal(n) for n in range(1, 32)])\nsignal.signal(signal.SIGALRM, lambda *_: print("rang")); signal.setitimer(0, 0.01); time.sleep(0.2)\nos.kill(os.getpid(), signal.SIGINT); time.sleep(5)',
  ],
  [
    'standard streams',
    'import os, stat, sys\nprint([(s.name, s.mode, s.seekable(), s.isatty(), s.line_buffering, s.errors, stat.S_ISFIFO(os.fstat(s.fileno()).st_mode), os.get_blocking(s.fileno())) for s in (sys.stdin, sys.stdout, sys.stderr)])\nopen("/dev/stderr", "w").write(open("/dev/stdin").read())',
    ARGS,
  ],
  [
    'user, limits and files',
    'import os, pwd\nprint(os.getresuid(), os.getresgid(), pwd.getpwuid(os.getuid()), oct(os.umask(0)), os.uname().nodename, os.readlink("/proc/self/exe"), os.listdir("/tmp"), oct(os.stat(".").st_mode))\nfor name in ("limits", "oom_score_adj", "comm"): print(open(f"/proc/self/{name}").read())',
  ],
  [
    'a file that a cycle keeps open',
    'def f(): pass\nout = open("out", "w"); out.write("flushed")',
    { artifacts: ['out'] },
  ],
  [
    'a file that only a library keeps open',
    'import os\nos.kept = [open("out", "w")]; os.kept.append(os.kept); os.kept[0].write("flushed")',
    { artifacts: ['out'] },
  ],
  ['a second buffer for stdout', 'def f(): pass\nout = open(1, "w", closefd=False); out.write("flushed")'],
  ['a finalizer', 'class A:\n    def __del__(self): print("gone", word)\nword = "now"; a = A(); a.me = a'],
  [
    'a finalizer that has outlived collections',
    'import gc\nclass A:\n    def __del__(self): print("gone")\na = A(); gc.collect()',
  ],
  ['an unfinished generator', 'def g():\n    try: yield\n    finally: print("closed")\nx = g(); next(x)'],
  ['a coroutine that nobody awaited', 'async def c(): pass\nx = c()'],
  [
    "a weak reference's callback",
    'import os, sys, weakref\nclass A: pass\na = A(); a.me = a\nsys.kept = weakref.ref(a, eval("lambda _: write(1, b\'gone\')", {"write": os.write}))',
  ],
  [
    'output that a replaced stdout still holds',
    'import sys\nout = sys.stdout; out.reconfigure(write_through=False)\nclass Tee:\n    def write(self, text): out.write(text)\n    def flush(self): pass\nsys.stdout = Tee(); print("flushed")',
  ],
  ['calls of a wrapped library function', 'import os\nos.listdir = print; print("up")'],
  [
    "a weak proxy's callback",
    'import os, sys, weakref\nclass A: pass\na = A()\nsys.kept = weakref.proxy(a, eval("lambda _: write(1, b\'gone\')", {"write": os.write}))',
  ],
  [
    "a weak method's callback",
    'import collections, os, sys, weakref\na = collections.UserList()\nsys.kept = weakref.WeakMethod(a.append, eval("lambda _: write(1, b\'gone\')", {"write": os.write}))',
  ],
  [
    'a finalizer that was frozen for a while',
    'import gc\nclass A:\n    def __del__(self): print("gone")\na = A(); gc.freeze(); gc.unfreeze()',
  ],
  [
    'calls of a metaclass',
    'class M(type):\n    def __getattribute__(cls, name): print(name); return super().__getattribute__(name)\n    def __hash__(cls): print("hash"); return 1\nclass A(metaclass=M): pass\na = A(); print("up")',
  ],
  ['a tracer that is left on', 'import sys\nsys.settrace(lambda frame, *_: print(frame.f_code.co_name)); print("up")'],
  [
    'an exit after its globals are cleared',
    'import sys\nleave = sys.exit\n(lambda leave: (globals().clear(), leave(3)))(leave)',
  ],
  ['an exit after its file name is deleted', 'del __file__, __cached__\nraise SystemExit(3)'],
  [
    'an exit after it is replaced as the main module',
    'import sys, types\nm = sys.modules["__main__"] = types.ModuleType("m"); m.__loader__ = __loader__\nsys.exit(3)',
  ],
  ['an exception that its hook keeps quiet', 'import sys\nsys.excepthook = lambda *_: None\n1 / 0'],
  ['an exit from its hook for exceptions', 'import sys\nsys.excepthook = lambda *_: sys.exit(4)\n1 / 0'],
  [
    'output that stdout still holds',
    'import atexit, sys; sys.stdout.reconfigure(write_through=False); atexit.register(print, "flushed")',
  ],
  ['calls of a flush of its own', 'import os, sys; sys.stdout.flush = lambda write=os.write: write(1, b"flush ")'],
  [
    'output that can no longer be written',
    'import atexit, os, sys; sys.stdout.reconfigure(write_through=False)\natexit.register(lambda: print("lost") or os.close(1))',
  ],
  [
    'a finalizer of a frozen object',
    'import gc, sys\nclass A:\n    __del__ = eval("lambda _: write(1, b\'gone\')", {"write": __import__("os").write})\nsys.kept = A(); gc.freeze()',
  ],
  [
    'a finalizer of an object with no fields',
    'class A:\n    __slots__ = ()\n    def __del__(self): print("gone")\na = A()',
  ],
  [
    'an exit handler of the C library',
    'import ctypes; c = ctypes.CDLL(None); c.strdup.restype = ctypes.c_void_p\ngetattr(c, "__cxa_atexit")(c.puts, ctypes.c_void_p(c.strdup(b"from C")), None)',
  ],
  ['an exit with the library taken apart', 'import builtins, os\nprint("up"); os.listdir = builtins.set = None'],
  ['output of the C library', 'import ctypes; ctypes.CDLL(None).printf(b"from C")'],
];

/** Each of these could tell, and so must get a new interpreter. */
export const PYTHON_PROGRAMS_THAT_START_ANEW: Program[] = [
  [
    'a variable that Python reads as it starts',
    'print(hash("a"), __debug__)',
    { env: { PYTHONHASHSEED: '7', PYTHONOPTIMIZE: '1' } },
  ],
  ['an audit hook', 'import sys; sys.addaudithook(lambda event, _: event.startswith("gc.") and print(event))'],
  [
    'exit handlers that are run early',
    'import atexit; atexit._run_exitfuncs()\nclass A:\n    def __del__(self): print("gone")\na = A()',
  ],
  ['a main file that is an empty archive', `PK\x05\x06${'\0'.repeat(18)}`],
  ['a time zone', 'import time; print(time.tzname)', { env: { TZ: 'Asia/Tokyo' } }],
  ['another HOME', 'import site; print(site.USER_BASE)', { env: { HOME: '/home/user' } }],
  ['another file name', 'import sys; print(sys.argv)', { filename: 'app.py' }],
  ['a command', 'print(__debug__)', { command: ['python3', '-O', 'main.py'] }],
  ['another language', 'pgrep -c python', { language: 'bash' }],
];

export const DATA_PROGRAMS: Program[] = [
  [
    'tables and warnings',
    'import numpy as np, pandas as pd\nprint(pd.read_csv("a.csv").describe(), np.ones(1) / 0)',
    files({ 'a.csv': 'x\n1\n2' }),
  ],
  [
    'charts, to the byte',
    'import pandas as pd, matplotlib.pyplot as plt\nprint(plt.get_fignums())\npd.Series([1, 3]).plot(title="é")\nplt.savefig("a.png")\nplt.show()',
    { artifacts: ['*'] },
  ],
  [
    'choice of backend',
    'import matplotlib\nmatplotlib.use("svg")\nimport matplotlib.pyplot as plt\nplt.figure(); print(plt.get_backend())',
  ],
  [
    'traceback, exit and finalizers',
    'import atexit, pandas\nclass A:\n    def __del__(self): print("gone")\na = A(); a.me = a; f = open("out", "w"); f.write("x")\natexit.register(print, "last")\npandas.Series()[3]',
    { artifacts: ['out'] },
  ],
  [
    'files that their imports made',
    'import matplotlib.pyplot, os\nprint(sorted((folder, sorted(names)) for folder, _, names in os.walk("/tmp")), os.access(matplotlib.get_cachedir(), os.W_OK))',
  ],
  [
    'writer that nobody closed',
    'import pyarrow, pandas\ndef f(): pass\nout = pyarrow.output_stream("out", buffer_size=4096); out.write(b"flushed")',
    { artifacts: ['out'] },
  ],
  [
    'file, in globals that a library refers to',
    'import pandas\npandas.set_option("display.float_format", lambda x: str(x))\nout = open("out", "w"); out.write("flushed")',
    { artifacts: ['out'] },
  ],
  [
    'threads and processes of libraries',
    'import io, numpy, pandas, joblib\nframe = pandas.DataFrame({"x": range(1000)})\nprint(pandas.read_parquet(io.BytesIO(frame.to_parquet())).x.sum(), (numpy.ones((200, 200)) @ numpy.ones(200)).sum())\nprint(joblib.Parallel(2, backend="multiprocessing")(joblib.delayed(abs)(n) for n in (-1, -2)))',
  ],
];

export const DATA_PROGRAMS_THAT_START_ANEW: Program[] = [
  ['a sibling named like a library', 'import pandas; print(pandas.mine)', files({ 'pandas.py': 'mine = 1' })],
  [
    'a sibling named like a module that they load',
    'import numpy, dateutil; print(dateutil.mine)',
    files({ 'dateutil/__init__.py': 'mine = 1' }),
  ],
  [
    'a matplotlibrc',
    'import matplotlib; print(matplotlib.rcParams["font.size"])',
    files({ matplotlibrc: 'font.size: 33' }),
  ],
  [
    'code that sets a variable before its imports',
    'import os\nos.environ["MPLBACKEND"] = "pdf"\nimport matplotlib; print(matplotlib.get_backend())',
  ],
  ['a program that uses none of the libraries', 'import sys; print(len(sys.argv))'],
];
