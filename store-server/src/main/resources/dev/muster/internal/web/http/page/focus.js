// A browser drops the focus and the selection from an element that is moved, as a card is when the order changes.

/** Makes the change, and puts both back where they were. @param {() => void} change */
export function keepingFocus(change) {
  const focused = document.activeElement;
  const selection = getSelection();
  const { anchorNode, anchorOffset = 0, focusNode, focusOffset = 0, isCollapsed } = selection ?? {};
  change();
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (!selection || isCollapsed || !holds(anchorNode, anchorOffset) || !holds(focusNode, focusOffset)) return;
  if (selection.anchorNode !== anchorNode || selection.focusNode !== focusNode) {
    selection.setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
  }
}

/** @param {Node | null | undefined} node @param {number} offset @returns {node is Node} */
function holds(node, offset) {
  return node?.isConnected === true && offset <= (node instanceof CharacterData ? node.length : node.childNodes.length);
}
