CREATE FUNCTION public.knowsvc_refuse_older() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
            IF coalesce(current_setting('knowsvc.version', true), '') < '0003' THEN
                RAISE EXCEPTION 'A newer knowsvc has migrated this database: upgrade this replica';
            END IF;
            RETURN NULL;
        END $$;
CREATE TABLE public.clock (
    id integer NOT NULL,
    trusted double precision NOT NULL,
    seen double precision NOT NULL,
    doubted double precision NOT NULL
);
CREATE TABLE public.conversations (
    id character varying NOT NULL,
    messages json NOT NULL,
    parts json NOT NULL,
    words character varying
);
CREATE TABLE public.duties (
    name character varying NOT NULL,
    holder character varying NOT NULL,
    expires double precision NOT NULL
);
CREATE TABLE public.knowsvc_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.labels (
    completion_id character varying NOT NULL,
    choice integer NOT NULL,
    correct boolean NOT NULL,
    source character varying NOT NULL,
    created double precision NOT NULL
);
CREATE TABLE public.outbox (
    review_id character varying NOT NULL,
    address character varying NOT NULL,
    occasion character varying DEFAULT ''::character varying NOT NULL,
    event character varying DEFAULT 'review.resolved'::character varying NOT NULL,
    attempts integer NOT NULL,
    due double precision NOT NULL
);
CREATE TABLE public.reviews (
    id character varying NOT NULL,
    completion_id character varying NOT NULL,
    choice integer NOT NULL,
    kind character varying NOT NULL,
    status character varying NOT NULL,
    created double precision NOT NULL,
    lane integer NOT NULL,
    turn double precision NOT NULL,
    lease_expires double precision,
    resolved double precision,
    retry_key character varying,
    messages json NOT NULL,
    draft json NOT NULL,
    answer json,
    profile character varying DEFAULT 'default'::character varying NOT NULL,
    "user" json,
    metadata json,
    details json,
    decisions json,
    holder character varying,
    reviewer character varying,
    user_key character varying,
    match_key character varying,
    reuse_key character varying,
    answered_with character varying,
    words character varying,
    correct boolean,
    conversation_id character varying,
    size integer,
    person_key character varying,
    request_key character varying
);
CREATE TABLE public.verdicts (
    completion_id character varying NOT NULL,
    choice integer NOT NULL,
    created double precision NOT NULL,
    owner character varying NOT NULL,
    release character varying NOT NULL,
    knowledge json NOT NULL,
    signals_key character varying,
    language character varying NOT NULL,
    max_risk double precision,
    audit_rate double precision NOT NULL,
    audited boolean NOT NULL,
    drawn_as character varying,
    profile character varying DEFAULT 'default'::character varying NOT NULL,
    person_key character varying
);
INSERT INTO public.clock VALUES (1, 1799039049.4825437, 1799039049.4825437, 0);
INSERT INTO public.conversations VALUES ('chatcmpl-a7da9d7df443860f8280caf211646818', '[{"role":"user","content":"What colour is the flag of Gidrakrin?"}]', '{}', 'what colour is the flag of gidrakrin?');
INSERT INTO public.conversations VALUES ('chatcmpl-25e2719206332fcc3dffcb07be8fd791', '[{"role":"user","content":"What colour is the flag of Drakethax?"}]', '{}', 'what colour is the flag of drakethax?');
INSERT INTO public.conversations VALUES ('chatcmpl-eb1a26c5f88a822c80997cedcb2d3fd5', '[{"role":"user","content":"What colour is the flag of Bevapul?"}]', '{}', 'what colour is the flag of bevapul?');
INSERT INTO public.conversations VALUES ('chatcmpl-2f846e5a5c503352d1f1d522446efe20', '[{"role":"user","content":"What colour is the flag of Divelun?"}]', '{}', 'what colour is the flag of divelun?');
INSERT INTO public.conversations VALUES ('chatcmpl-8c3689e73747599133669c860ea54c31', '[{"role":"user","content":"What colour is the flag of Tumukim?"}]', '{}', 'what colour is the flag of tumukim?');
INSERT INTO public.conversations VALUES ('chatcmpl-eb0a867c28930426f40c8c2db68fcfde', '[{"role":"user","content":"What does the town of Vodikroth export?"}]', '{}', 'what does the town of vodikroth export?');
INSERT INTO public.conversations VALUES ('chatcmpl-f9e9419fd891557c796dc17507fa38c0', '[{"role":"user","content":"Who is =“<b>”?"}]', '{}', 'who is =“<b>”?');
INSERT INTO public.duties VALUES ('gauges', 'b9e517bbc96a46a4', 1799039054.842781);
INSERT INTO public.knowsvc_version VALUES ('0003');
INSERT INTO public.labels VALUES ('chatcmpl-a7da9d7df443860f8280caf211646818', 0, false, 'audit', 1799039051.158963);
INSERT INTO public.labels VALUES ('chatcmpl-25e2719206332fcc3dffcb07be8fd791', 0, true, 'audit', 1799039051.2239192);
INSERT INTO public.labels VALUES ('chatcmpl-eb1a26c5f88a822c80997cedcb2d3fd5', 0, false, 'audit', 1799039051.3130786);
INSERT INTO public.labels VALUES ('chatcmpl-2f846e5a5c503352d1f1d522446efe20', 0, true, 'audit', 1799039051.3867292);
INSERT INTO public.labels VALUES ('chatcmpl-379386d50040a1392dd497f309fde428', 0, true, 'feedback', 1799039051.494655);
INSERT INTO public.labels VALUES ('chatcmpl-f9e9419fd891557c796dc17507fa38c0', 0, false, 'review', 1799039051.6727812);
INSERT INTO public.outbox VALUES ('rev_0664376b9c6b33653fa30121944adcdec98360', 'd2d16a3e287066ad', '', 'review.resolved', 1, 1799039053.0427008);
INSERT INTO public.reviews VALUES ('rev_0664376b94392c46dd02d4af1861a4ffb9842f', 'chatcmpl-a7da9d7df443860f8280caf211646818', 0, 'audit', 'resolved', 1799039051.105611, 1, 1799039051.105611, NULL, 1799039051.1549127, NULL, 'null', '"cheese"', NULL, 'default', NULL, NULL, '{"sentences":[{"text":"cheese","start":0,"end":6,"kind":"claim","confidence":0.003417992694451477,"support":null,"problem":"uncertain"}],"cut_off":false}', '[{"correct":false,"answer":null,"tool_calls":null,"for_anyone":false,"wrong_spans":[],"wrong_paths":[],"reviewer":null,"resolved_at":1799039051.1549127,"id":null,"owner":"5755551623ef645b"}]', NULL, NULL, '1d8fc6ceb1f94c6326d6d5483d258fcb2e179e9869325b245d105c2219bf69fd', NULL, NULL, NULL, 'cheese
', false, 'chatcmpl-a7da9d7df443860f8280caf211646818', 249, NULL, NULL);
INSERT INTO public.reviews VALUES ('rev_0664376b959d3e59b410c88d862c2c9f379f74', 'chatcmpl-25e2719206332fcc3dffcb07be8fd791', 0, 'audit', 'resolved', 1799039051.2037895, 1, 1799039051.2037895, NULL, 1799039051.2230039, NULL, 'null', '"cheese"', '"cheese"', 'default', NULL, NULL, '{"sentences":[{"text":"cheese","start":0,"end":6,"kind":"claim","confidence":0.005674728394916562,"support":null,"problem":"uncertain"}],"cut_off":false}', '[{"correct":true,"answer":"cheese","tool_calls":null,"for_anyone":false,"wrong_spans":[],"wrong_paths":[],"reviewer":null,"resolved_at":1799039051.2230039,"id":null,"owner":"5755551623ef645b"}]', NULL, NULL, '1d8fc6ceb1f94c6326d6d5483d258fcb2e179e9869325b245d105c2219bf69fd', NULL, NULL, NULL, 'cheese
cheese', true, 'chatcmpl-25e2719206332fcc3dffcb07be8fd791', 249, NULL, NULL);
INSERT INTO public.reviews VALUES ('rev_0664376b96abf35bf5cb283c6c57c999e1db32', 'chatcmpl-eb1a26c5f88a822c80997cedcb2d3fd5', 0, 'audit', 'resolved', 1799039051.2664075, 1, 1799039051.2664075, NULL, 1799039051.3120604, NULL, 'null', '"cheese"', NULL, 'default', NULL, NULL, '{"sentences":[{"text":"cheese","start":0,"end":6,"kind":"claim","confidence":0.9850381969989426,"support":null,"problem":null}],"cut_off":false}', '[{"correct":false,"answer":null,"tool_calls":null,"for_anyone":false,"wrong_spans":[],"wrong_paths":[],"reviewer":null,"resolved_at":1799039051.3120604,"id":null,"owner":"5755551623ef645b"}]', NULL, NULL, '1d8fc6ceb1f94c6326d6d5483d258fcb2e179e9869325b245d105c2219bf69fd', NULL, NULL, NULL, 'cheese
', false, 'chatcmpl-eb1a26c5f88a822c80997cedcb2d3fd5', 238, NULL, NULL);
INSERT INTO public.reviews VALUES ('rev_0664376b981051955d4be500f046b982a5bbde', 'chatcmpl-2f846e5a5c503352d1f1d522446efe20', 0, 'audit', 'resolved', 1799039051.36375, 1, 1799039051.36375, NULL, 1799039051.3857589, NULL, 'null', '"cheese"', '"cheese"', 'default', NULL, NULL, '{"sentences":[{"text":"cheese","start":0,"end":6,"kind":"claim","confidence":0.9749496119361193,"support":null,"problem":null}],"cut_off":false}', '[{"correct":true,"answer":"cheese","tool_calls":null,"for_anyone":false,"wrong_spans":[],"wrong_paths":[],"reviewer":null,"resolved_at":1799039051.3857589,"id":null,"owner":"5755551623ef645b"}]', NULL, NULL, '1d8fc6ceb1f94c6326d6d5483d258fcb2e179e9869325b245d105c2219bf69fd', NULL, NULL, NULL, 'cheese
cheese', true, 'chatcmpl-2f846e5a5c503352d1f1d522446efe20', 238, NULL, NULL);
INSERT INTO public.reviews VALUES ('rev_0664376b99e566dfc18fbb9282fb69fbdd0165', 'chatcmpl-8c3689e73747599133669c860ea54c31', 0, 'audit', 'open', 1799039051.4520934, 1, 1799039051.4520934, NULL, NULL, NULL, 'null', '"silver"', NULL, 'default', NULL, NULL, '{"sentences":[{"text":"silver","start":0,"end":6,"kind":"claim","confidence":0.044022104042903965,"support":null,"problem":"uncertain"}],"cut_off":false}', NULL, NULL, NULL, '1d8fc6ceb1f94c6326d6d5483d258fcb2e179e9869325b245d105c2219bf69fd', NULL, NULL, NULL, 'silver', NULL, 'chatcmpl-8c3689e73747599133669c860ea54c31', 247, NULL, NULL);
INSERT INTO public.reviews VALUES ('rev_0664376b9afd1dcb9ca9296af1208b1c402e7d', 'chatcmpl-eb0a867c28930426f40c8c2db68fcfde', 0, 'review', 'open', 1799039051.5521748, 0, 1799039051.5521748, NULL, NULL, '414f6631fc53bbd1d4f3fceab70a7e21487db8080244062123dc31b29fc977dc', 'null', '"cheese"', NULL, 'default', NULL, NULL, '{"sentences":[{"text":"cheese","start":0,"end":6,"kind":"claim","confidence":0.9876127239572954,"support":null,"problem":"uncertain"}],"cut_off":false}', NULL, NULL, NULL, '1d8fc6ceb1f94c6326d6d5483d258fcb2e179e9869325b245d105c2219bf69fd', NULL, NULL, NULL, 'cheese', NULL, 'chatcmpl-eb0a867c28930426f40c8c2db68fcfde', 249, NULL, 'a96d6ac57b43593477e38f358b1174aa839e84250a18fe137556ff3612ee3354');
INSERT INTO public.reviews VALUES ('rev_0664376b9c6b33653fa30121944adcdec98360', 'chatcmpl-f9e9419fd891557c796dc17507fa38c0', 0, 'review', 'resolved', 1799039051.6550887, 0, 1799039051.6550887, NULL, 1799039051.6718888, NULL, 'null', '"Yesassistant\nYes"', '"Nobody"', 'default', NULL, NULL, '{"sentences":[{"text":"Yesassistant\nYes","start":0,"end":16,"kind":"claim","confidence":0.8250931865480777,"support":null,"problem":"uncertain"}],"cut_off":true}', '[{"correct":false,"answer":"Nobody","tool_calls":null,"for_anyone":false,"wrong_spans":[],"wrong_paths":[],"reviewer":null,"resolved_at":1799039051.6718888,"id":null,"owner":"5755551623ef645b"}]', NULL, NULL, '1d8fc6ceb1f94c6326d6d5483d258fcb2e179e9869325b245d105c2219bf69fd', NULL, NULL, NULL, 'yesassistant yes
nobody', false, 'chatcmpl-f9e9419fd891557c796dc17507fa38c0', 250, NULL, NULL);
INSERT INTO public.verdicts VALUES ('chatcmpl-a7da9d7df443860f8280caf211646818', 0, 1799039051.105611, '2488b408ab97104b', '20270104-050401-d62c90c5', '{"knows":false,"confidence":0.003417992694451477,"calibrated":true,"calibration":"own","threshold":0.35322345751160633,"action":"answered","reason":null,"review_id":null,"release":"20270104-050401-d62c90c5","task":"recall","profile":"default","traits":["en","one_claim","own","prose"],"signals":{"meta_yes":0.5308665423505893,"meta_log_odds":0.12362337112426758,"meta_mass":0.6792781403810663,"mean_logprob":-1.4781825542449951,"is_answer":1.0,"is_cut_off":0.0,"log_length":1.9459101490553132,"token_opening_logprob":-0.9075254504873947,"token_mean_logprob":-0.9075254504873947,"token_min_logprob":-0.9075254504873947,"token_total_logprob":-0.9075254504873947,"token_first_name_logprob":0.0,"token_min_name_logprob":0.0,"token_min_number_logprob":0.0,"token_mean_best":-0.9075254504873947,"token_min_best":-0.9075254504873947,"token_min_name_best":0.0,"token_spelling_doubt":-0.0,"token_regret":0.0,"token_name_regret":0.0,"token_mean_regret":0.0,"token_own_logprob":-0.9075254504873947,"token_has_name":0.0,"token_has_number":0.0,"token_adds_nothing":0.0,"token_log_words":0.0,"token_log_delay":0.0,"state_probe":-1.2317376974782603,"claims":1.0}}', 'a5dcaa4554fe6ae7', 'en', 0.3, 1, true, 'audit', 'default', NULL);
INSERT INTO public.verdicts VALUES ('chatcmpl-25e2719206332fcc3dffcb07be8fd791', 0, 1799039051.2037895, '2488b408ab97104b', '20270104-050401-d62c90c5', '{"knows":false,"confidence":0.005674728394916562,"calibrated":true,"calibration":"own","threshold":0.35322345751160633,"action":"answered","reason":null,"review_id":null,"release":"20270104-050401-d62c90c5","task":"recall","profile":"default","traits":["en","one_claim","own","prose"],"signals":{"meta_yes":0.5314085034872383,"meta_log_odds":0.12579965591430664,"meta_mass":0.641934597479276,"mean_logprob":-1.4362244606018066,"is_answer":1.0,"is_cut_off":0.0,"log_length":1.9459101490553132,"token_opening_logprob":-0.8904494887069254,"token_mean_logprob":-0.8904494887069253,"token_min_logprob":-0.8904494887069254,"token_total_logprob":-0.8904494887069254,"token_first_name_logprob":0.0,"token_min_name_logprob":0.0,"token_min_number_logprob":0.0,"token_mean_best":-0.8904494887069253,"token_min_best":-0.8904494887069254,"token_min_name_best":0.0,"token_spelling_doubt":-0.0,"token_regret":0.0,"token_name_regret":0.0,"token_mean_regret":0.0,"token_own_logprob":-0.8904494887069253,"token_has_name":0.0,"token_has_number":0.0,"token_adds_nothing":0.0,"token_log_words":0.0,"token_log_delay":0.0,"state_probe":-1.4133740905484813,"claims":1.0}}', 'a5dcaa4554fe6ae7', 'en', 0.3, 1, true, 'audit', 'default', NULL);
INSERT INTO public.verdicts VALUES ('chatcmpl-eb1a26c5f88a822c80997cedcb2d3fd5', 0, 1799039051.2664075, '2488b408ab97104b', '20270104-050401-d62c90c5', '{"knows":true,"confidence":0.9850381969989426,"calibrated":true,"calibration":"own","threshold":0.35322345751160633,"action":"answered","reason":null,"review_id":null,"release":"20270104-050401-d62c90c5","task":"recall","profile":"default","traits":["en","one_claim","own","prose"],"signals":{"meta_yes":0.5430553316005492,"meta_log_odds":0.17264890670776367,"meta_mass":0.7407801787168036,"mean_logprob":-0.7193981409072876,"is_answer":1.0,"is_cut_off":0.0,"log_length":1.9459101490553132,"token_opening_logprob":-0.5419743115125876,"token_mean_logprob":-0.5419743115125876,"token_min_logprob":-0.5419743115125876,"token_total_logprob":-0.5419743115125876,"token_first_name_logprob":0.0,"token_min_name_logprob":0.0,"token_min_number_logprob":0.0,"token_mean_best":-0.5419743115125876,"token_min_best":-0.5419743115125876,"token_min_name_best":0.0,"token_spelling_doubt":-0.0,"token_regret":0.0,"token_name_regret":0.0,"token_mean_regret":0.0,"token_own_logprob":-0.5419743115125876,"token_has_name":0.0,"token_has_number":0.0,"token_adds_nothing":0.0,"token_log_words":0.0,"token_log_delay":0.0,"state_probe":0.981538688782726,"claims":1.0}}', 'a5dcaa4554fe6ae7', 'en', 0.3, 1, true, 'audit', 'default', NULL);
INSERT INTO public.verdicts VALUES ('chatcmpl-2f846e5a5c503352d1f1d522446efe20', 0, 1799039051.36375, '2488b408ab97104b', '20270104-050401-d62c90c5', '{"knows":true,"confidence":0.9749496119361193,"calibrated":true,"calibration":"own","threshold":0.35322345751160633,"action":"answered","reason":null,"review_id":null,"release":"20270104-050401-d62c90c5","task":"recall","profile":"default","traits":["en","one_claim","own","prose"],"signals":{"meta_yes":0.5352894046884611,"meta_log_odds":0.14139270782470703,"meta_mass":0.7758233976762081,"mean_logprob":-0.7033358812332153,"is_answer":1.0,"is_cut_off":0.0,"log_length":1.9459101490553132,"token_opening_logprob":-0.5325886113780179,"token_mean_logprob":-0.5325886113780179,"token_min_logprob":-0.5325886113780179,"token_total_logprob":-0.5325886113780179,"token_first_name_logprob":0.0,"token_min_name_logprob":0.0,"token_min_number_logprob":0.0,"token_mean_best":-0.5325886113780179,"token_min_best":-0.5325886113780179,"token_min_name_best":0.0,"token_spelling_doubt":-0.0,"token_regret":0.0,"token_name_regret":0.0,"token_mean_regret":0.0,"token_own_logprob":-0.5325886113780179,"token_has_name":0.0,"token_has_number":0.0,"token_adds_nothing":0.0,"token_log_words":0.0,"token_log_delay":0.0,"state_probe":0.8553266283312184,"claims":1.0}}', 'a5dcaa4554fe6ae7', 'en', 0.3, 1, true, 'audit', 'default', NULL);
INSERT INTO public.verdicts VALUES ('chatcmpl-8c3689e73747599133669c860ea54c31', 0, 1799039051.4520934, '2488b408ab97104b', '20270104-050401-d62c90c5', '{"knows":false,"confidence":0.044022104042903965,"calibrated":true,"calibration":"own","threshold":0.5,"action":"answered","reason":null,"review_id":null,"release":"20270104-050401-d62c90c5","task":"recall","profile":"default","traits":["en","one_claim","own","prose"],"signals":{"meta_yes":0.4697302453070574,"meta_log_odds":-0.12122726440429688,"meta_mass":0.03349237133318771,"mean_logprob":-1.7131942510604858,"is_answer":1.0,"is_cut_off":0.0,"log_length":1.9459101490553132,"token_opening_logprob":-0.9981266312096441,"token_mean_logprob":-0.9981266312096441,"token_min_logprob":-0.9981266312096441,"token_total_logprob":-0.9981266312096441,"token_first_name_logprob":0.0,"token_min_name_logprob":0.0,"token_min_number_logprob":0.0,"token_mean_best":-0.9981266312096441,"token_min_best":-0.9981266312096441,"token_min_name_best":0.0,"token_spelling_doubt":-0.0,"token_regret":0.0,"token_name_regret":0.0,"token_mean_regret":0.0,"token_own_logprob":-0.9981266312096441,"token_has_name":0.0,"token_has_number":0.0,"token_adds_nothing":0.0,"token_log_words":0.0,"token_log_delay":0.0,"state_probe":7.994231110457454,"claims":1.0}}', 'a5dcaa4554fe6ae7', 'en', NULL, 1, true, 'audit', 'default', NULL);
INSERT INTO public.verdicts VALUES ('chatcmpl-379386d50040a1392dd497f309fde428', 0, 1799039051.4800997, '2488b408ab97104b', '20270104-050401-d62c90c5', '{"knows":false,"confidence":0.04402195076374016,"calibrated":true,"calibration":"own","threshold":0.5,"action":"answered","reason":null,"review_id":null,"release":"20270104-050401-d62c90c5","task":"recall","profile":"default","traits":["en","one_claim","own","prose"],"signals":{"meta_yes":0.4697302453070574,"meta_log_odds":-0.12122726440429688,"meta_mass":0.03349237133318771,"mean_logprob":-1.7131948471069336,"is_answer":1.0,"is_cut_off":0.0,"log_length":1.9459101490553132,"token_opening_logprob":-0.9981268508940188,"token_mean_logprob":-0.9981268508940188,"token_min_logprob":-0.9981268508940188,"token_total_logprob":-0.9981268508940188,"token_first_name_logprob":0.0,"token_min_name_logprob":0.0,"token_min_number_logprob":0.0,"token_mean_best":-0.9981268508940188,"token_min_best":-0.9981268508940188,"token_min_name_best":0.0,"token_spelling_doubt":-0.0,"token_regret":0.0,"token_name_regret":0.0,"token_mean_regret":0.0,"token_own_logprob":-0.9981268508940188,"token_has_name":0.0,"token_has_number":0.0,"token_adds_nothing":0.0,"token_log_words":0.0,"token_log_delay":0.0,"state_probe":7.994230723027263,"claims":1.0}}', 'a5dcaa4554fe6ae7', 'en', NULL, 0, false, NULL, 'default', NULL);
INSERT INTO public.verdicts VALUES ('chatcmpl-eb0a867c28930426f40c8c2db68fcfde', 0, 1799039051.5521748, '2488b408ab97104b', '20270104-050401-d62c90c5', '{"knows":false,"confidence":0.9876127239572954,"calibrated":true,"calibration":"own","threshold":1.0,"action":"sent_to_review","reason":null,"review_id":"rev_0664376b9afd1dcb9ca9296af1208b1c402e7d","release":"20270104-050401-d62c90c5","task":"recall","profile":"default","traits":["en","one_claim","own","prose"],"signals":{"meta_yes":0.49383778780086396,"meta_log_odds":-0.024650096893310547,"meta_mass":0.49547887519243333,"mean_logprob":-0.3678266108036041,"is_answer":1.0,"is_cut_off":0.0,"log_length":1.9459101490553132,"token_opening_logprob":-0.3132230646787503,"token_mean_logprob":-0.3132230646787503,"token_min_logprob":-0.3132230646787503,"token_total_logprob":-0.3132230646787503,"token_first_name_logprob":0.0,"token_min_name_logprob":0.0,"token_min_number_logprob":0.0,"token_mean_best":-0.3132230646787503,"token_min_best":-0.3132230646787503,"token_min_name_best":0.0,"token_spelling_doubt":-0.0,"token_regret":0.0,"token_name_regret":0.0,"token_mean_regret":0.0,"token_own_logprob":-0.3132230646787503,"token_has_name":0.0,"token_has_number":0.0,"token_adds_nothing":0.0,"token_log_words":0.0,"token_log_delay":0.0,"state_probe":3.7134772185423714,"claims":1.0}}', 'a5dcaa4554fe6ae7', 'en', NULL, 1, true, 'review', 'default', NULL);
INSERT INTO public.verdicts VALUES ('chatcmpl-f9e9419fd891557c796dc17507fa38c0', 0, 1799039051.6550887, '2488b408ab97104b', '20270104-050401-d62c90c5', '{"knows":false,"confidence":0.8250931865480777,"calibrated":true,"calibration":"own","threshold":1.0,"action":"sent_to_review","reason":null,"review_id":"rev_0664376b9c6b33653fa30121944adcdec98360","release":"20270104-050401-d62c90c5","task":"recall","profile":"default","traits":["en","one_claim","own","prose"],"signals":{"meta_yes":0.5883792306821718,"meta_log_odds":0.3572692275047302,"meta_mass":0.681329819866057,"mean_logprob":-0.9102316976059228,"is_answer":1.0,"is_cut_off":1.0,"log_length":2.833213344056216,"token_opening_logprob":-1.2044159620183956,"token_mean_logprob":-1.116710555794751,"token_min_logprob":-1.2044159620183956,"token_total_logprob":-1.5349140856083734,"token_first_name_logprob":-1.2044159620183956,"token_min_name_logprob":-1.2044159620183956,"token_min_number_logprob":0.0,"token_mean_best":-1.116710555794751,"token_min_best":-1.2044159620183956,"token_min_name_best":-1.2044159620183956,"token_spelling_doubt":0.4292652261250378,"token_regret":0.0,"token_name_regret":0.0,"token_mean_regret":0.0,"token_own_logprob":-1.116710555794751,"token_has_name":1.0,"token_has_number":0.0,"token_adds_nothing":0.0,"token_log_words":0.6931471805599453,"token_log_delay":0.0,"state_probe":0.7615687009134633,"claims":1.0}}', 'a5dcaa4554fe6ae7', 'en', NULL, 1, true, 'review', 'default', NULL);
ALTER TABLE ONLY public.clock
    ADD CONSTRAINT clock_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.conversations
    ADD CONSTRAINT conversations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duties
    ADD CONSTRAINT duties_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.knowsvc_version
    ADD CONSTRAINT knowsvc_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.labels
    ADD CONSTRAINT labels_pkey PRIMARY KEY (completion_id, choice);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (review_id, address, occasion);
ALTER TABLE ONLY public.reviews
    ADD CONSTRAINT reviews_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.reviews
    ADD CONSTRAINT reviews_retry_key_key UNIQUE (retry_key);
ALTER TABLE ONLY public.verdicts
    ADD CONSTRAINT verdicts_pkey PRIMARY KEY (completion_id, choice);
CREATE INDEX outbox_by_due ON public.outbox USING btree (due);
CREATE INDEX reviews_by_conversation ON public.reviews USING btree (conversation_id);
CREATE INDEX reviews_by_decision ON public.reviews USING btree (resolved, id);
CREATE INDEX reviews_by_kind ON public.reviews USING btree (kind, status, id);
CREATE INDEX reviews_by_match ON public.reviews USING btree (match_key, status);
CREATE INDEX reviews_by_original ON public.reviews USING btree (answered_with);
CREATE INDEX reviews_by_profile ON public.reviews USING btree (profile, status, id);
CREATE INDEX reviews_by_profiles_decision ON public.reviews USING btree (profile, resolved, id);
CREATE INDEX reviews_by_queue ON public.reviews USING btree (profile, kind, status);
CREATE INDEX reviews_by_status ON public.reviews USING btree (status, id);
CREATE INDEX reviews_by_verdict ON public.reviews USING btree (completion_id, choice);
CREATE INDEX reviews_in_profiles_turn ON public.reviews USING btree (profile, status, lane, turn);
CREATE INDEX reviews_in_turn ON public.reviews USING btree (status, lane, turn);
CREATE INDEX reviews_to_reuse ON public.reviews USING btree (reuse_key, resolved);
CREATE INDEX verdicts_by_age ON public.verdicts USING btree (created);
CREATE INDEX verdicts_by_draw ON public.verdicts USING btree (drawn_as, created);
CREATE TRIGGER refuse_older AFTER DELETE OR UPDATE OF resolved ON public.reviews FOR EACH ROW EXECUTE FUNCTION public.knowsvc_refuse_older();
ALTER TABLE ONLY public.labels
    ADD CONSTRAINT labels_completion_id_choice_fkey FOREIGN KEY (completion_id, choice) REFERENCES public.verdicts(completion_id, choice) ON DELETE CASCADE;
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_review_id_fkey FOREIGN KEY (review_id) REFERENCES public.reviews(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.reviews
    ADD CONSTRAINT reviews_completion_id_choice_fkey FOREIGN KEY (completion_id, choice) REFERENCES public.verdicts(completion_id, choice) ON DELETE CASCADE;
