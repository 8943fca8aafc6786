{ Free Pascal buffers a pipe, and a timeout would lose that output. This has it flush after each Write, as on a terminal. }
unit linebuffered;

interface

implementation

initialization
  TextRec(Output).FlushFunc := TextRec(Output).InOutFunc;
end.
