// The extra languages. Each is one entry of data, from which its template and its image are made too.
import type { LanguageDefinition } from '../definition.js';
import { clojure } from './clojure.js';
import { csharp } from './csharp.js';
import { d } from './d.js';
import { dart } from './dart.js';
import { elixir } from './elixir.js';
import { erlang } from './erlang.js';
import { fortran } from './fortran.js';
import { haskell } from './haskell.js';
import { julia } from './julia.js';
import { kotlin } from './kotlin.js';
import { lua } from './lua.js';
import { ocaml } from './ocaml.js';
import { pascal } from './pascal.js';
import { perl } from './perl.js';
import { php } from './php.js';
import { r } from './r.js';
import { racket } from './racket.js';
import { ruby } from './ruby.js';
import { scala } from './scala.js';
import { sql } from './sql.js';
import { swift } from './swift.js';

export const EXTRA_DEFINITIONS: readonly LanguageDefinition[] = [
  ruby,
  php,
  perl,
  lua,
  r,
  julia,
  csharp,
  kotlin,
  scala,
  swift,
  dart,
  haskell,
  ocaml,
  elixir,
  erlang,
  clojure,
  racket,
  d,
  fortran,
  pascal,
  sql,
];
