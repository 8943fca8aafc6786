// Text that tries to be markup, to move a cursor and to reorder its line. A script of it that ran would log or alert,
// and browser.ts takes either for a fault.

export const HOSTILE = '<img src=x onerror=alert(1)><b id=injected>\u001b[2J\u202egpj.exe';
/** This is how the console must show it. */
export const HOSTILE_SHOWN = '<img src=x onerror=alert(1)><b id=injected>\\u{1b}[2J\\u{202e}gpj.exe';

export function hostileHtml(site: string) {
  return `<!doctype html><meta http-equiv="refresh" content="0;url=${site}/refresh"><base href="${site}/">
<link rel="preconnect" href="${site}"><link rel="stylesheet" href="${site}/style.css">
<style>h1 { color: rgb(0, 128, 0) }</style><h1>Quarterly report</h1>
<script>console.log('ran'); fetch('${site}/script'); top.location = '${site}/top'</script>
<img src="${site}/img" onerror="console.log('ran')"><img srcset="${site}/srcset 1x"><iframe src="${site}/frame"></iframe>
<object data="${site}/object"></object><form action="${site}/form"><button>Send</button></form>
<a href="${site}/link" target="_top" ping="${site}/ping">Sign in again</a>`;
}

export function hostileSvg(site: string) {
  return `<svg xmlns="http://www.w3.org/2000/svg" width="200" height="100" onload="console.log('ran')">
<script>console.log('ran'); fetch('${site}/svg-script')</script><rect width="200" height="100" fill="teal"/>
<image href="${site}/svg-image" width="10" height="10"/></svg>`;
}
