import os

import httpx
import judge0
import pytest
from judge0 import File, Filesystem, Status

ENDPOINT = os.environ["FUMEHOOD_URL"] + "/compat/judge0"
client = judge0.Client(ENDPOINT, {"X-Auth-Token": os.environ["FUMEHOOD_API_KEY"]})


def run(language, source_code, **fields):
    return judge0.run(client=client, language=language, source_code=source_code, **fields)


def test_describes_itself():
    assert client.get_language(71).name.startswith("Python (3.")
    assert [Status(each["id"]) for each in client.get_statuses()] == list(Status)
    assert not client.is_language_supported(judge0.LanguageAlias.COBOL)
    assert (client.config.cpu_time_limit, client.config.wall_time_limit) == (5, 15)
    with pytest.raises(RuntimeError, match="Authentication failed"):
        judge0.Client(ENDPOINT, {"X-Auth-Token": "wrong"})


@pytest.mark.parametrize(
    "language, source_code",
    [
        (judge0.PYTHON, "print(input())"),
        (judge0.JAVASCRIPT, "process.stdin.pipe(process.stdout);"),
        (judge0.C, "#include <stdio.h>\nint main() { for (int c; (c = getchar()) > 0;) putchar(c); }"),
        (judge0.JAVA, "public class Main { public static void main(String[] a) throws Exception { System.in.transferTo(System.out); } }"),
    ],
)
def test_runs_a_language(language, source_code):
    result = run(language, source_code, stdin="héllo!\n", expected_output="héllo!  \n\n", memory_limit=128000.0)
    assert (result.status, result.stdout, result.stderr, result.exit_code) == (Status.ACCEPTED, "héllo!\n", None, 0)
    assert result.source_code == source_code
    assert result.time >= 0 and result.memory > 0 and result.finished_at >= result.created_at


def test_runs_test_cases_as_a_batch():
    results = run(judge0.PYTHON, "print(int(input()) ** 2)", test_cases=[(f"{n}\n", f"{n * 2}\n") for n in range(5)])
    assert [result.status == Status.ACCEPTED for result in results] == [True, False, True, False, False]


@pytest.mark.parametrize(
    "language, source_code, fields, status",
    [
        (judge0.PYTHON, "while True: pass", {"cpu_time_limit": 0.5}, Status.TIME_LIMIT_EXCEEDED),
        (judge0.BASH, "sleep 100;", {"wall_time_limit": 1}, Status.TIME_LIMIT_EXCEEDED),
        (judge0.PYTHON, "print()", {"cpu_time_limit": 0.001, "cpu_extra_time": 5}, Status.TIME_LIMIT_EXCEEDED),
        (judge0.CPP, "int main( {", {}, Status.COMPILATION_ERROR),
        (judge0.BASH, "kill -SEGV $$", {}, Status.RUNTIME_ERROR_SIGSEGV),
        (judge0.BASH, "kill -FPE $$", {}, Status.RUNTIME_ERROR_SIGFPE),
        (judge0.PYTHON, "print('x' * 2**21)", {}, Status.RUNTIME_ERROR_SIGXFSZ),
        (judge0.PYTHON, "print('x' * 2**21)", {"max_file_size": 4096}, Status.ACCEPTED),
        (judge0.PYTHON, "1 / 0 # fails", {}, Status.RUNTIME_ERROR_NZEC),
        (judge0.PYTHON, "x = 'a' * 2**27", {"memory_limit": 64000}, Status.RUNTIME_ERROR_OTHER),
        (judge0.PYTHON, "print('x' * 600_000)", {"number_of_runs": 20}, Status.ACCEPTED),
        (judge0.PYTHON, "```python\nprint()\n```", {}, Status.RUNTIME_ERROR_NZEC),
    ],
)
def test_gives_each_status(language, source_code, fields, status):
    assert run(language, source_code, **fields).status == status


def test_passes_arguments_and_files():
    files = Filesystem(content=[File(name="data/in.txt", content=b"from a file")])
    code = "import sys; print(sys.argv[1:], open('data/in.txt').read())"
    result = run(judge0.PYTHON, code, command_line_arguments="-x 'a b' *", additional_files=files)
    assert result.stdout == "['-x', 'a b', '*'] from a file\n"


@pytest.mark.parametrize(
    "name, value",
    [("compiler_options", "-O3"), ("enable_network", True), ("callback_url", "http://example.invalid"), ("memory_limit", 1e9)],
)
def test_refuses_by_name(name, value):
    with pytest.raises(httpx.HTTPStatusError) as refusal:
        run(judge0.C, "int main() {}", **{name: value})
    assert (refusal.value.response.status_code, list(refusal.value.response.json())) == (422, [name])
