import { watchAccount } from "./account.js";
import { watchActions } from "./actions.js";
import { keepLive } from "./live.js";
import { Log } from "./log.js";
import { keepTimes } from "./times.js";
import { watchUpload } from "./upload.js";

const logPanel = document.querySelector("#log");
const uploadDialog = document.querySelector("#upload, #resubmit");

keepTimes();
watchAccount();
watchActions();
if (uploadDialog) watchUpload(uploadDialog);
if (document.querySelector("#live")) keepLive(logPanel && new Log(logPanel));
