// Chooses the screen for the session and the URL.
import type { VNode } from 'preact';
import { useErrorBoundary } from 'preact/hooks';
import type { SessionInfo } from '../core/contract/console.js';
import { restoreSession, sessionState } from './calls/session.js';
import { currentUrl, Link, pathParts } from './navigation.js';
import { Page } from './parts/page.js';
import { Empty, Failure, Loading } from './parts/states.js';
import { ApprovalScreen, ApprovalsScreen } from './screens/approvals/approvals.js';
import { AuditScreen } from './screens/audit.js';
import { BatchScreen } from './screens/batches/batch.js';
import { BatchesScreen } from './screens/batches/batches.js';
import { ExecutionScreen } from './screens/executions/execution.js';
import { ExecutionsScreen } from './screens/executions/executions.js';
import { KeysScreen } from './screens/keys/keys.js';
import { SecretDialog } from './screens/keys/secret-dialog.js';
import { NetworkScreen } from './screens/network/network.js';
import { OverviewScreen } from './screens/overview/overview.js';
import { PlaygroundScreen } from './screens/playground/playground.js';
import { SandboxScreen } from './screens/sandboxes/sandbox.js';
import { SandboxesScreen } from './screens/sandboxes/sandboxes.js';
import { BuildsScreen } from './screens/templates/builds.js';
import { TemplatesScreen } from './screens/templates/templates.js';
import { UsageScreen } from './screens/usage.js';
import { Layout } from './shell/layout.js';
import { SignIn } from './shell/sign-in.js';
import { Toasts } from './shell/toasts.js';

/** An id goes into the paths of calls, so a link must not be able to put a dot or a slash in one. */
const ID_PATTERN = /^[\w-]{1,128}$/;

interface Section {
  List(): VNode;
  Detail?(props: { id: string }): VNode;
  isForAdmins?: boolean;
}

const SECTIONS = new Map<string, Section>([
  ['', { List: OverviewScreen }],
  ['executions', { List: ExecutionsScreen, Detail: ExecutionScreen }],
  ['batches', { List: BatchesScreen, Detail: BatchScreen }],
  ['playground', { List: PlaygroundScreen }],
  ['sandboxes', { List: SandboxesScreen, Detail: SandboxScreen }],
  ['templates', { List: TemplatesScreen, Detail: BuildsScreen }],
  ['network', { List: NetworkScreen }],
  ['approvals', { List: ApprovalsScreen, Detail: ApprovalScreen }],
  ['usage', { List: UsageScreen }],
  ['keys', { List: KeysScreen, isForAdmins: true }],
  ['audit', { List: AuditScreen, isForAdmins: true }],
]);

function Screen({ session }: { session: SessionInfo }): VNode {
  const [error] = useErrorBoundary();
  if (error) return <Failure error={error} retry={() => location.reload()} />;
  const [name = '', id, ...rest] = pathParts();
  const section = SECTIONS.get(name);
  if (section?.isForAdmins && !session.isAdmin) {
    return (
      <Page title="For admins only">
        <Empty title="This screen needs an admin key">
          The operator makes one with <code>fumehood keys create NAME --admin</code>.
        </Empty>
      </Page>
    );
  }
  if (section && id === undefined) return <section.List />;
  if (section?.Detail && id && ID_PATTERN.test(id) && rest.length === 0) return <section.Detail id={id} />;
  return (
    <Page title="Not found">
      <Empty title="The console has no such screen">
        Check the address, or go to the <Link to="/">overview</Link>.
      </Empty>
    </Page>
  );
}

function Content(): VNode {
  const state = sessionState.value;
  if (state.status === 'checking') return <Loading />;
  if (state.status === 'unreachable') return <Failure error={state.error} retry={restoreSession} />;
  if (state.status === 'signedOut') return <SignIn notice={state.notice} />;
  return (
    <Layout key={state.session.keyName} session={state.session}>
      <Screen key={currentUrl.value.pathname} session={state.session} />
    </Layout>
  );
}

export function App(): VNode {
  return (
    <>
      <Content />
      {/* Rotating one's own key ends the session, and the new secret must stay on the screen. */}
      <SecretDialog />
      <Toasts />
    </>
  );
}
