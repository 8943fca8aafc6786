%% Starts an Erlang program, and ends the VM when it returns. erlang-build.escript defines the macros.
-module(fumehood_start).
-export([start/0]).

start() ->
    io:setopts(standard_io, [{encoding, unicode}]),
    io:setopts(standard_error, [{encoding, unicode}]),
    try apply(?PROGRAM, ?ENTRY, lists:sublist([init:get_plain_arguments()], ?ARITY)) of
        _ -> halt(0)
    catch
        Class:Reason:Stack ->
            IsOurs = fun(Module, _Function, _Arity) -> Module =:= ?MODULE end,
            Report = erl_error:format_exception(Class, Reason, Stack, #{stack_trim_fun => IsOurs}),
            io:format(standard_error, "~ts~n", [Report]),
            halt(1)
    end.
