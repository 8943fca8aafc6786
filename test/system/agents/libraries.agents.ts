// The code that models write for analysis, in a code context and in an execution.
import { describe, expect, it } from 'vitest';
import { table } from '../../support/doc-pages.js';
import { isPng, useInterpreter } from './interpreter.js';

const interpreter = useInterpreter(['code-interpreter-v1', 'python-data']);
const { run, runCleanly } = interpreter;

async function execute(code: string) {
  const execution = await interpreter.server.client.run({
    template: 'python-data',
    code,
    limits: { timeoutMs: 120_000 },
  });
  expect(execution).toMatchObject({ status: 'succeeded', stderr: '', hints: [] });
  return execution;
}

it('has imported no heavy library before it is asked for one', async () => {
  const code =
    'import sys; print([name for name in ("numpy", "pandas", "matplotlib", "PIL", "plotly") if name in sys.modules])';
  expect((await runCleanly(code)).stdout).toBe('[]\n');
  expect((await interpreter.sandbox.commands.run(`python -c '${code}'`)).stdout).toBe('[]\n');
});

it('imports every module that the manual lists, with no warning', async () => {
  const modules = table('docs/libraries.md', 'For').flatMap(([, names]) => names.split(', '));
  expect(modules.length).toBeGreaterThan(50);
  const { stdout, stderr } = await interpreter.sandbox.commands.run(
    `python -c 'import ${modules.join()}' && pip check`,
    { timeoutMs: 0 },
  );
  expect([stdout, stderr]).toEqual(['No broken requirements found.\n', '']);
});

it('takes a table through every format', async () => {
  const { stdout } = await runCleanly(`
import pandas as pd, polars, duckdb, docx, pptx, pdfplumber, pdf2image
from reportlab.platypus import SimpleDocTemplate, Table
df = pd.DataFrame({"city": ["Oslo", "Lima"], "size": [1, 2]})
print(df.to_markdown().splitlines()[2], "<table" in df.style.background_gradient().to_html())
df.to_parquet("/mnt/data/a.parquet"); df.to_excel("a.xlsx", index=False, engine="xlsxwriter")
print(pd.read_excel("a.xlsx").equals(df), polars.read_parquet("/mnt/data/a.parquet").shape, duckdb.sql("select sum(size) from df").fetchone())
document = docx.Document(); document.add_paragraph("Word"); document.save("a.docx")
deck = pptx.Presentation(); deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "Slide"; deck.save("a.pptx")
print(docx.Document("a.docx").paragraphs[0].text, pptx.Presentation("a.pptx").slides[0].shapes.title.text)
SimpleDocTemplate("a.pdf").build([Table(df.values.tolist())])
print(pdfplumber.open("a.pdf").pages[0].extract_text().split(), len(pdf2image.convert_from_path("a.pdf", dpi=20)))`);
  expect(stdout).toBe("|  0 | Oslo   |      1 | True\nTrue (2, 2) (3,)\nWord Slide\n['Oslo', '1', 'Lima', '2'] 1\n");
});

it('fits models', async () => {
  const { stdout } = await runCleanly(`
import numpy as np, statsmodels.api as sm, xgboost, lightgbm
from sklearn.ensemble import RandomForestRegressor
x = np.arange(200.0).reshape(-1, 1); y = 2 * x[:, 0]
models = [RandomForestRegressor(n_jobs=-1), xgboost.XGBRegressor(), lightgbm.LGBMRegressor(verbose=-1)]
print(round(sm.OLS(y, x).fit().params[0]), [model.fit(x, y).feature_importances_[0] > 0 for model in models] == [True] * 3)`);
  expect(stdout).toBe('2 True\n');
});

it.each([
  'import matplotlib.pyplot as plt; plt.boxplot([[1, 2], [3, 4]], labels=["a", "b"]); plt.cm.get_cmap("viridis", 3)',
  'import numpy as np; np.trapz([1, 2]); np.in1d([1], [1])',
  'import pandas as pd; pd.DataFrame([1]).applymap(str).fillna(method="ffill"); pd.date_range("2024", periods=2, freq="M")',
  'import plotly.graph_objects as go; go.Layout(yaxis=dict(titlefont=dict(size=9)))',
  'from sklearn.linear_model import LogisticRegression; LogisticRegression(multi_class="multinomial")',
])('has versions that still take %s', async (code) => {
  expect((await run(code)).error).toBeUndefined();
});

it.each(['pandas', 'polars'])('prints all the columns of a %s table', async (library) => {
  const code = `import ${library}\nprint(${library}.DataFrame({f"a_long_column_{i}": [i] for i in range(10)}).head())`;
  for (const { stdout } of [await runCleanly(code), await execute(code)]) {
    expect(stdout).toMatch(/a_long_column_0 .*a_long_column_5 .*a_long_column_9/);
  }
});

it("gives a pie's angles with no noise", async () => {
  const { results } = await runCleanly('import matplotlib.pyplot as plt; plt.pie([90, 10], labels=["a", "b"]);');
  expect(results[0].chart?.elements.map(({ angle }) => angle)).toEqual([324, 36]);
});

const FIGURES = {
  matplotlib: 'import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()',
  seaborn: 'import seaborn as sns, matplotlib.pyplot as plt; sns.histplot([1, 2, 2]); plt.show()',
  plotly: 'import plotly.express as px; px.bar(x=["a"], y=[1]).show()',
  "plotly's notebook renderer": 'import plotly.express as px; px.line(y=[1, 2]).show(renderer="notebook")',
  altair: 'import altair as alt, pandas as pd; alt.Chart(pd.DataFrame({"x": [1]})).mark_bar().encode(x="x").show()',
  Pillow: 'from PIL import Image; Image.new("CMYK", (4, 4)).show()',
  OpenCV: 'import cv2, numpy; cv2.imshow("a", numpy.zeros((4, 4))); cv2.waitKey(0); cv2.destroyAllWindows()',
  sympy: 'import sympy; sympy.plot(sympy.Symbol("x") ** 2);',
  networkx: 'import networkx as nx, matplotlib.pyplot as plt; nx.draw(nx.path_graph(3)); plt.show()',
  graphviz: 'import graphviz; graphviz.Source("digraph { a -> b }").view();',
};

describe.each(Object.entries(FIGURES))('a figure that %s shows', (_, code) => {
  it('is one PNG result in a context', async () => {
    expect((await runCleanly(code)).results.map(({ png }) => isPng(png))).toEqual([true]);
  });

  it('is one PNG artifact of an execution', async () => {
    const { artifacts } = await execute(code);
    expect(artifacts.map(({ path, content }) => [path, isPng(content)])).toEqual([['figure-1.png', true]]);
  });
});

it.each([
  'import plotly.express as px; px.bar(x=["a"], y=[1])',
  'import altair as alt, pandas as pd; alt.Chart(pd.DataFrame({"x": [1]})).mark_bar().encode(x="x")',
  'import graphviz; graphviz.Source("digraph { a -> b }")',
  'import seaborn.objects as so; so.Plot(x=[1], y=[1]).add(so.Dot())',
])('shows the last value of %s', async (code) => {
  expect((await runCleanly(code)).results.map(({ png }) => isPng(png))).toEqual([true]);
});

it("starts plotly's Chromium again if it falls asleep before it is ready", async () => {
  const { artifacts } = await execute(`
import plotly.express as px, plotly.io as pio
scope = pio.kaleido.scope
commands = [scope._build_proc_args(), ["sh", "-c", "sleep 600; true"]]
scope._build_proc_args = commands.pop
px.bar(x=["a"], y=[1]).show()`);
  expect(artifacts.map(({ content }) => isPng(content))).toEqual([true]);
});

it("gives Bokeh's figures as HTML", async () => {
  const code = 'from bokeh.plotting import figure, show; plot = figure(title="Rain"); plot.line([1], [1]); show(plot)';
  expect((await runCleanly(code)).results.map(({ html }) => html)).toEqual([expect.stringContaining('Rain')]);
  expect((await execute(code)).artifacts).toMatchObject([{ path: 'figure-1.html', mimeType: 'text/html' }]);
});

it('plays a whole video through OpenCV, and shows only its first frames', async () => {
  const { results, text } = await runCleanly(`
import cv2, numpy
for frame in range(100):
    cv2.imshow("video", numpy.zeros((4, 4), "uint8"))
    if cv2.waitKey(1) & 0xFF == ord("q"): break
while cv2.waitKey(0) != 27: pass
frame`);
  expect([results.length, text]).toEqual([21, '99']);
});

it('gives the PNG of a plotly figure whose data is too large for a result', async () => {
  const { results } = await runCleanly(
    'import plotly.express as px, numpy; px.histogram(x=numpy.random.rand(900_000)).show()',
  );
  expect(results.map(({ png, html }) => [isPng(png), html])).toEqual([[true, undefined]]);
});

it('tells a command where its figure went, and lets plotly save an image', async () => {
  const code = 'import plotly.express as px; figure = px.line(y=[1, 2]); figure.write_image("p.png"); figure.show()';
  const { stdout, stderr } = await interpreter.sandbox.commands.run(`python -c '${code}' && file -b p.png`);
  expect([stdout, stderr]).toEqual([
    expect.stringMatching(/^PNG image/),
    expect.stringContaining('/tmp/.plots/figure-1.png'),
  ]);
});

it('shows an image that Pillow saves to a file, a bounded number of times and at a bounded size', async () => {
  const saved = await runCleanly(
    'import io; from PIL import Image; image = Image.effect_noise((4000, 4000), 99); image.save("a.png"); image.save(io.BytesIO(), "jpeg")',
  );
  expect(saved.results.map(({ text, png }) => [text, isPng(png)])).toEqual([['<Image of 1600x1600>', true]]);
  expect((await runCleanly('for i in range(30): Image.new("L", (2, 2)).save(f"/tmp/{i}.png")')).results).toHaveLength(
    20,
  );
  const chart = await runCleanly('import matplotlib.pyplot as plt; plt.plot([1]); plt.savefig("chart.png")');
  expect(chart.results).toHaveLength(1);
});

describe('the text of a chart', () => {
  const LABELS =
    '大阪 부산 成都 ひらがな Москва Αθήνα القاهرة ירושלים दिल्ली ঢাকা சென்னை హైదరాబాద్ กรุงเทพ አዲስ თბილისი Երևան ရန်ကုန် Nẵng 📈'.split(
      ' ',
    );
  const chart = (settings: string) => `
import io, matplotlib.pyplot as plt, seaborn as sns
with plt.rc_context():
    ${settings}
    plt.barh(${JSON.stringify(LABELS)}, range(-9, 10))
    plt.title("成都（$x^2$）"); plt.xlabel("부산", fontweight="bold")
    for format in ("pdf", "svg", "png"): plt.savefig(io.BytesIO(), format=format)
    plt.show()`;

  it.each([
    'pass',
    'plt.rcParams["font.sans-serif"] = ["SimHei"]',
    'plt.rcParams["font.family"] = "Malgun Gothic"',
    'plt.rcParams["font.family"] = "Times New Roman"',
    'sns.set_theme()',
    'plt.rcParams["mathtext.fontset"] = "cm"',
    'plt.rcParams["mathtext.fontset"] = "stix"',
  ])('lacks no glyph after %s', async (settings) => {
    // matplotlib warns on stderr of each character that it has to draw as an empty box.
    expect((await runCleanly(chart(settings))).results).toHaveLength(1);
  });

  it('lacks no glyph in an execution', async () => {
    expect((await execute(chart('plt.rcParams["font.sans-serif"] = ["SimHei"]'))).artifacts).toHaveLength(1);
  });

  const DRAW = `
import matplotlib.pyplot as plt, numpy as np
def ink(text):
    figure = plt.figure(figsize=(4, 1)); figure.text(0.05, 0.3, text, size=30); figure.canvas.draw(); plt.close()
    dark = np.asarray(figure.canvas.buffer_rgba())[:, :, 0] < 128
    columns = np.flatnonzero(dark.any(axis=0))
    return dark[:, columns[0] : columns[-1] + 1]
def gaps(text): return int((np.diff(ink(text).any(axis=0).astype(int)) == 1).sum())
def begins_with(text, part): return bool((ink(text)[:, :12] == ink(part)[:, :12]).mean() > 0.97)
`;

  it('draws each character differently, joins Arabic, and puts Hebrew and Hindi in order', async () => {
    const { stdout } = await runCleanly(`${DRAW}
print(len({ink(character).tobytes() for character in "大阪부산成都"}))
print(gaps("سلم") + gaps("بہت") + gaps("کے"), begins_with("אבל", "ל"), begins_with("אבל", "א"), begins_with("कि", "क"), begins_with("की", "क"))`);
    expect(stdout).toBe('6\n0 True False False True\n');
  });

  it('does not turn around text that a program has put in order itself', async () => {
    const { stdout } = await execute(`${DRAW}
import arabic_reshaper
from bidi.algorithm import get_display
print(gaps(get_display(arabic_reshaper.reshape("سلم"))), begins_with(get_display("אבל"), "ל"), begins_with("אדם", "ם"))`);
    expect(stdout).toBe('0 True True\n');
  });

  it('still warns of a character that no font has', async () => {
    expect((await run('import matplotlib.pyplot as plt; plt.title("\\U000e01f5");')).stderr).toContain('U+E01F5');
  });
});
