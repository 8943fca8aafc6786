// The editor, the charts and the terminal are large, so each is fetched when a screen first shows it.
import type { FunctionComponent, VNode } from 'preact';
import { useResource } from '../calls/use-resource.js';
import { Failure, Loading } from './states.js';

const LOAD_FAILED = new Error('A part of the console could not be fetched. The server may be down, or newly upgraded.');

function lazy<Props extends object>(load: () => Promise<FunctionComponent<Props>>): (props: Props) => VNode {
  let Component: FunctionComponent<Props> | undefined;
  return function Lazy(props: Props): VNode {
    const { error } = useResource([], async () => {
      Component = await load();
      return true;
    });
    if (Component) return <Component {...props} />;
    // A browser remembers that a module failed, so only a new page can try again.
    return error ? <Failure error={LOAD_FAILED} retry={() => location.reload()} /> : <Loading />;
  };
}

export const Chart = lazy(async () => (await import('./chart.js')).Chart);
export const Editor = lazy(async () => (await import('./editor.js')).Editor);
export const Terminal = lazy(async () => (await import('../screens/sandboxes/terminal.js')).Terminal);
