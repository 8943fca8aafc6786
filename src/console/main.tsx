// The console's entry point.
import { render } from 'preact';
import { App } from './app.js';
import { restoreSession } from './calls/session.js';

void restoreSession();
render(<App />, document.body.appendChild(document.createElement('div')));
