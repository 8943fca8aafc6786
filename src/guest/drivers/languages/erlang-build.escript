#!/usr/bin/env escript
%% Usage: escript erlang-build.escript BUILD_DIR MAIN_FILE OTHER_FILE...
%% Compiles an Erlang program. Its main file may be an escript, or a module of any name with main/1, main/0 or start/0.

-define(ENTRY_POINTS, [{main, 1}, {main, 0}, {start, 0}]).

main([BuildDir, MainFile | OtherFiles]) ->
    io:setopts([{encoding, unicode}]),
    Forms = read_forms(MainFile),
    Defined = [{Name, Arity} || {function, _, Name, Arity, _} <- Forms],
    EntryPoints = [Entry || Entry <- ?ENTRY_POINTS, lists:member(Entry, Defined)],
    Module = compile_forms(BuildDir, with_export(EntryPoints, with_module(Forms))),
    [compile_forms(BuildDir, read_forms(File)) || File <- OtherFiles],
    case EntryPoints of
        [] -> fail("~ts: the program needs a function main/1, main/0 or start/0~n", [MainFile]);
        [{Function, Arity} | _] -> compile_starter(BuildDir, Module, Function, Arity)
    end.

%% An escript's #! line becomes a comment, so that the other lines keep their numbers.
read_forms(File) ->
    case file:read_file(File) of
        {ok, <<"#!", Rest/binary>>} -> ok = file:write_file(File, [<<"%%">>, Rest]);
        _ -> ok
    end,
    {ok, Forms} = epp:parse_file(File, [{includes, ["."]}, {location, {1, 1}}]),
    Forms.

with_module([FileAttribute | Rest] = Forms) ->
    case [Form || {attribute, _, module, _} = Form <- Forms] of
        [] -> [FileAttribute, {attribute, 1, module, main} | Rest];
        _ -> Forms
    end.

%% An escript need not export its main function.
with_export([], Forms) ->
    Forms;
with_export([Entry | _], Forms) ->
    Exported = lists:append([Functions || {attribute, _, export, Functions} <- Forms]),
    {Before, [Module | After]} = lists:splitwith(fun(Form) -> not is_module_attribute(Form) end, Forms),
    Before ++ [Module, {attribute, 1, export, [Entry] -- Exported} | After].

is_module_attribute({attribute, _, module, _}) -> true;
is_module_attribute(_) -> false.

compile_forms(BuildDir, Forms) ->
    case compile:forms(Forms, [report]) of
        {ok, Module, Beam} ->
            ok = file:write_file(filename:join(BuildDir, atom_to_list(Module) ++ ".beam"), Beam),
            Module;
        _ ->
            halt(1)
    end.

compile_starter(BuildDir, Module, Function, Arity) ->
    File = filename:join(filename:dirname(escript:script_name()), "fumehood_start.erl"),
    Macros = [{'PROGRAM', Module}, {'ENTRY', Function}, {'ARITY', Arity}],
    {ok, Forms} = epp:parse_file(File, [{macros, Macros}]),
    compile_forms(BuildDir, Forms).

fail(Format, Values) ->
    io:format(Format, Values),
    halt(1).
