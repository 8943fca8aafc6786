// The test programs of the languages that have no build.
import { GREETING, type Programs } from './programs.js';

export const INTERPRETED: Record<string, Programs> = {
  ruby: {
    echoes: `puts "${GREETING}"\nARGV.each { |a| puts "[#{a}]" }\nSTDIN.each_line { |l| puts "<#{l.chomp}>" }`,
    malformed: ['def f(', /syntax error/],
    crashes: ['puts "before"\n1 / 0', /main\.rb:2.*ZeroDivisionError/],
    loops: 'puts "before"\nloop {}',
    hoards: 'all = []\nloop { all << "x" * 1_000_000 }',
    recurses: 'def f(n) = n == 0 ? 0 : 1 + f(n - 1)\nputs f(gets.to_i)',
    stack: 'limited',
    lacks: ['require "nokogiri"', 'nokogiri'],
    asWritten: {
      'the standard library': `require 'json'\nrequire 'set'\nrequire 'prime'\nputs JSON.parse('[42]')[0] if __FILE__ == $0`,
      'a second file': { code: 'require_relative "lib"\nputs ANSWER', files: { 'lib.rb': 'ANSWER = 42' } },
    },
  },
  php: {
    echoes: `<?php echo "${GREETING}\\n"; foreach (array_slice($argv, 1) as $a) echo "[$a]\\n";
while (($l = fgets(STDIN)) !== false) echo "<", rtrim($l, "\\n"), ">\\n";`,
    malformed: ['<?php function (', /Parse error/],
    crashes: ['<?php echo "before\\n";\nintdiv(1, 0);', /DivisionByZeroError.*main\.php:2/],
    loops: '<?php echo "before\\n"; while (true);',
    hoards: '<?php $all = []; while (true) $all[] = str_repeat("x", 1000000);',
    recurses: '<?php function f($n) { return $n == 0 ? 0 : 1 + f($n - 1); } echo f((int) fgets(STDIN)), "\\n";',
    stack: 'heap',
    lacks: ['<?php require __DIR__ . "/vendor/autoload.php";', 'vendor/autoload.php'],
    asWritten: {
      extensions: '<?php echo bcadd("40", (string) mb_strlen("世界")), "\\n";',
      assertions: '<?php try { assert(false); } catch (AssertionError $e) { echo "42\\n"; }',
    },
  },
  perl: {
    echoes: `print "${GREETING}\\n"; print "[$_]\\n" for @ARGV; while (<STDIN>) { chomp; print "<$_>\\n" }`,
    malformed: ['if (1 {', /syntax error at main\.pl line 1/],
    crashes: ['print "before\\n";\ndie "broken";', /broken at main\.pl line 2/],
    loops: 'print "before\\n"; 1 while 1;',
    hoards: 'my @all; push @all, "x" x 1000000 while 1;',
    recurses: 'sub f { $_[0] ? 1 + f($_[0] - 1) : 0 } print f(<STDIN> + 0), "\\n";',
    stack: 'heap',
    lacks: ['use Moose::Role;', 'Moose::Role'],
    asWritten: { 'core modules': 'use v5.36; use List::Util "sum"; use JSON::PP; use bigint; say sum(40, 2);' },
  },
  lua: {
    echoes: `print("${GREETING}") for _, a in ipairs(arg) do print("[" .. a .. "]") end
for l in io.lines() do io.write("<", l, ">\\n") end`,
    malformed: ['if then', /main\.lua:1: unexpected symbol/],
    crashes: ['io.write("before\\n")\nerror("broken")', /main\.lua:2: broken/],
    loops: 'io.write("before\\n") while true do end',
    hoards: 'local all = {} while true do all[#all + 1] = string.rep("x", 1000000) end',
    recurses: 'local function f(n) if n == 0 then return 0 end return 1 + f(n - 1) end print(f(io.read("n")))',
    stack: 'fixed',
    lacks: ['require("cjson")', 'cjson'],
    asWritten: { 'a second file': { code: 'print(require("lib"))', files: { 'lib.lua': 'print(42) os.exit()' } } },
  },
  r: {
    echoes: `cat("${GREETING}\\n")\nfor (a in commandArgs(trailingOnly = TRUE)) cat("[", a, "]\\n", sep = "")
for (l in readLines("stdin")) cat("<", l, ">\\n", sep = "")`,
    malformed: ['x <- )', /unexpected '\)'/],
    crashes: ['cat("before\\n")\nstop("broken")', /Error: broken/],
    loops: 'cat("before\\n")\nrepeat {}',
    hoards: 'all <- list()\nrepeat all[[length(all) + 1]] <- rep(1.5, 1e6)',
    recurses:
      'f <- function(n) if (n == 0) 0 else 1 + f(n - 1)\ncat(f(as.integer(readLines("stdin"))), "\\n", sep = "")',
    stack: 'fixed',
    lacks: ['library(ggplot2)', 'ggplot2'],
    asWritten: { statistics: 'cat(round(coef(lm(c(42, 84, 126) ~ c(1, 2, 3)))[[2]]), fill = TRUE)' },
  },
  julia: {
    echoes: `println("${GREETING}")\nfor a in ARGS println("[$a]") end\nfor l in eachline() println("<$l>") end`,
    malformed: ['f(x = ', /ParseError/],
    crashes: ['println("before")\nerror("broken")', /broken.*main\.jl:2/s],
    loops: 'println("before")\nwhile true end',
    hoards: 'all = []\nwhile true push!(all, ones(100000)) end',
    recurses: 'f(n) = n == 0 ? 0 : 1 + f(n - 1)\nprintln(f(parse(Int, readline())))',
    stack: 'limited',
    lacks: ['using DataFrames', 'DataFrames'],
    asWritten: {
      'the standard library':
        'using Dates, LinearAlgebra, Printf, Random, Statistics, Test\n@test mean([1, 3]) == 2\n@printf("%.0f\\n", det([6.0 0; 1 7]))',
    },
  },
  elixir: {
    echoes: `IO.puts("${GREETING}")\nfor a <- System.argv(), do: IO.puts("[#{a}]")
for l <- IO.stream(), do: IO.puts("<#{String.trim_trailing(l, "\\n")}>")`,
    malformed: ['defmodule Main do', /TokenMissingError/],
    crashes: ['IO.puts("before")\nraise "broken"', /broken.*main\.exs:2/s],
    loops: 'IO.puts("before")\nStream.run(Stream.cycle([1]))',
    hoards: 'Enum.map(Stream.cycle([1]), fn _ -> :binary.copy("x", 1_000_000) end)',
    recurses: `defmodule M do\n def f(0), do: 0\n def f(n), do: 1 + f(n - 1)\nend
IO.gets("") |> String.trim() |> String.to_integer() |> M.f() |> IO.puts()`,
    stack: 'heap',
    lacks: ['Jason.encode!(1)', 'Jason'],
    asWritten: {
      'a module and tasks':
        'defmodule Main do\n def main, do: IO.puts(Task.await(Task.async(fn -> 42 end)))\nend\nMain.main()',
    },
  },
  clojure: {
    echoes: `(println "${GREETING}") (doseq [a *command-line-args*] (println (str "[" a "]")))
(doseq [l (line-seq (java.io.BufferedReader. *in*))] (println (str "<" l ">")))`,
    malformed: ['(defn f [', /Syntax error reading source/],
    crashes: ['(println "before")\n(/ 1 0)', /main\.clj:2.*Divide by zero/s],
    loops: '(println "before") (loop [] (recur))',
    hoards: '(loop [all []] (recur (conj all (long-array 10000))))',
    recurses: '(defn f [n] (if (zero? n) 0 (inc (f (dec n))))) (println (f (read)))',
    stack: 'limited',
    lacks: ["(require 'cheshire.core)", 'cheshire/core'],
    asWritten: {
      'a namespace': '(ns main (:require [clojure.string :as s]))\n(defn -main [] (println (s/join [4 2])))\n(-main)',
    },
  },
  racket: {
    echoes: `#lang racket\n(displayln "${GREETING}") (for ([a (current-command-line-arguments)]) (printf "[~a]\\n" a))
(for ([l (in-lines)]) (printf "<~a>\\n" l))`,
    malformed: ['#lang racket\n(define (f', /main\.rkt:2.*expected a `\)`/],
    crashes: ['#lang racket\n(displayln "before")\n(car 1)', /car: contract violation/],
    loops: '#lang racket/base\n(displayln "before") (let loop () (loop))',
    hoards: '#lang racket/base\n(let loop ([all null]) (if (eq? all 1) all (loop (cons (make-bytes 1000000 1) all))))',
    recurses: '#lang racket\n(define (f n) (if (zero? n) 0 (add1 (f (sub1 n))))) (f (read))',
    stack: 'heap',
    lacks: ['#lang racket\n(require threading)', 'threading'],
    asWritten: { 'a main submodule': '#lang racket\n(require rackunit)\n(check-equal? 1 1)\n(module+ main 42)' },
  },
  sql: {
    echoes: `SELECT '${GREETING}';\nSELECT '[' || value || ']' FROM args ORDER BY number;
SELECT '<' || line || '>' FROM stdin ORDER BY number;`,
    malformed: ['SELEC 1;', /near "SELEC": syntax error/],
    crashes: [
      "SELECT 'before';\nCREATE TABLE t (n NOT NULL);\nINSERT INTO t VALUES (NULL);\nSELECT 'after';",
      /line 3: NOT NULL constraint failed/,
    ],
    loops: "SELECT 'before';\nWITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n FROM c) SELECT count(*) FROM c;",
    hoards:
      'CREATE TABLE t AS WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n FROM c) SELECT zeroblob(100000) FROM c;',
    asWritten: {
      'no last semicolon': 'CREATE TABLE t (n INT);\nINSERT INTO t VALUES (40), (2);\nSELECT sum(n) FROM t',
      'a table of its own named args': 'CREATE TABLE args (n);\nINSERT INTO args VALUES (42);\nSELECT * FROM args;',
    },
  },
};
