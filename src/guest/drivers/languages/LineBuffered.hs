-- Starts a Haskell program. GHC buffers a pipe, and a timeout would lose that output.
module LineBuffered (main) where

import qualified Main
import System.IO (BufferMode (LineBuffering), hSetBuffering, stdout)

main :: IO ()
main = do
  hSetBuffering stdout LineBuffering
  _ <- Main.main
  return ()
