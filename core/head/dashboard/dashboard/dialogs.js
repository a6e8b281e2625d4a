import {h, show} from './dom.js';
import {gap} from './parts.js';

let noticeTimer;

export function notify(text) {
  const notice = document.getElementById('notice');
  show(notice, h('p', {}, text));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => show(notice), 6000);
}

// showDialog resolves to whether the user chose the action. A dialog without an action only informs.
export function showDialog(title, content, action, kind = '') {
  return new Promise(resolve => {
    const dialog = h(
      'dialog',
      {
        'aria-label': title,
        onclose() {
          dialog.remove();
          resolve(dialog.returnValue === 'yes');
        },
      },
      h(
        'form',
        {
          class: 'stack',
          onsubmit(event) {
            event.preventDefault();
            dialog.close('yes');
          },
        },
        h('h2', {}, title),
        content,
        h(
          'div',
          {class: 'row'},
          gap(),
          h('button', {type: 'button', onclick: () => dialog.close()}, action ? 'Cancel' : 'Close'),
          action && h('button', {class: `main ${kind}`}, action),
        ),
      ),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}

// applyChange makes a change, tells the user how it went, and refreshes the page.
export async function applyChange(ctx, change, success) {
  try {
    await change();
    notify(success);
  } catch (error) {
    notify(`Refused: ${error.message}`);
  }
  ctx.refresh();
}
