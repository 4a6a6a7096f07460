import { watchAccount } from "./account.js";
import { watchActions } from "./actions.js";
import { keepLive } from "./live.js";
import { Log } from "./log.js";
import { watchResubmit } from "./options.js";
import { keepTimes } from "./times.js";
import { watchUpload } from "./upload.js";

const logPanel = document.querySelector("#log");
const uploadDialog = document.querySelector("#upload");
const resubmitDialog = document.querySelector("#resubmit");

keepTimes();
watchAccount();
watchActions();
if (uploadDialog) watchUpload(uploadDialog);
if (resubmitDialog) watchResubmit(resubmitDialog);
if (document.querySelector("#live")) keepLive(logPanel && new Log(logPanel));
