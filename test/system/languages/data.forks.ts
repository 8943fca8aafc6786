// The data template's image is too large to unpack for `npm test`, so its forks are tested with the bubblewrap suite.
import { compareForksWithNewInterpreters } from '../../e2e/executions/fork-comparisons.js';
import { DATA_PROGRAMS, DATA_PROGRAMS_THAT_START_ANEW } from '../../e2e/executions/interpreter-programs.js';

compareForksWithNewInterpreters({
  template: 'python-data',
  same: DATA_PROGRAMS,
  anew: DATA_PROGRAMS_THAT_START_ANEW,
  imports: 'import numpy, pandas, matplotlib.pyplot, random, secrets, tempfile, uuid',
  randomValues: `(random.random(), numpy.random.rand(), numpy.random.default_rng().random(), secrets.token_hex(),
    pandas.Series(range(99)).sample(9).tolist(), tempfile.mktemp(), uuid.uuid4())`,
});
