CREATE TABLE public.conversations (
    id character varying NOT NULL,
    messages json NOT NULL,
    parts json NOT NULL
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
    size integer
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
    profile character varying DEFAULT 'default'::character varying NOT NULL
);
INSERT INTO public.conversations VALUES ('chatcmpl-16a4fc0f2616274d6de4be7df2eb0362', '[{"role":"user","content":"What colour is the flag of Gidrakrin?"}]', '{}');
INSERT INTO public.conversations VALUES ('chatcmpl-a296c0f655f0f06972f96f03913bda82', '[{"role":"user","content":"What colour is the flag of Drakethax?"}]', '{}');
INSERT INTO public.conversations VALUES ('chatcmpl-8d8b94464ddab58e7c0092a0ebbbdd4c', '[{"role":"user","content":"What colour is the flag of Bevapul?"}]', '{}');
INSERT INTO public.conversations VALUES ('chatcmpl-0662353c7430c7822feb78351906ddaf', '[{"role":"user","content":"What colour is the flag of Divelun?"}]', '{}');
INSERT INTO public.conversations VALUES ('chatcmpl-149411f0e03853aafa88f8bd650ada15', '[{"role":"user","content":"What colour is the flag of Tumukim?"}]', '{}');
INSERT INTO public.conversations VALUES ('chatcmpl-59ff1d5bd92a5bdb6d58040ba2b8b0a8', '[{"role":"user","content":"What does the town of Vodikroth export?"}]', '{}');
INSERT INTO public.conversations VALUES ('chatcmpl-78e6fa335ae0327c9e733d89a005fe14', '[{"role":"user","content":"Who is =“<b>”?"}]', '{}');
INSERT INTO public.duties VALUES ('gauges', 'fa7e2d51e2142a51', 1798614047.8930595);
INSERT INTO public.knowsvc_version VALUES ('0002');
INSERT INTO public.labels VALUES ('chatcmpl-16a4fc0f2616274d6de4be7df2eb0362', 0, false, 'audit', 1798614043.4958525);
INSERT INTO public.labels VALUES ('chatcmpl-a296c0f655f0f06972f96f03913bda82', 0, true, 'audit', 1798614043.6082115);
INSERT INTO public.labels VALUES ('chatcmpl-8d8b94464ddab58e7c0092a0ebbbdd4c', 0, false, 'audit', 1798614043.7298038);
INSERT INTO public.labels VALUES ('chatcmpl-0662353c7430c7822feb78351906ddaf', 0, true, 'audit', 1798614043.8477225);
INSERT INTO public.labels VALUES ('chatcmpl-5fa1fc58b5f7f5eea9589750562d9a74', 0, true, 'feedback', 1798614043.981945);
INSERT INTO public.labels VALUES ('chatcmpl-78e6fa335ae0327c9e733d89a005fe14', 0, false, 'review', 1798614044.1961792);
INSERT INTO public.outbox VALUES ('rev_0663d47730cfef699173a2e29b0718de570e8c', 'f08448cce31325ad', '', 'review.resolved', 1, 1798614046.3159745);
INSERT INTO public.reviews VALUES ('rev_0663d4772575bbf0585c0656cfeddf64801dca', 'chatcmpl-16a4fc0f2616274d6de4be7df2eb0362', 0, 'audit', 'resolved', 1798614043.403143, 1, 1798614043.403143, NULL, 1798614043.4958405, NULL, 'null', '"cheese"', NULL, 'default', NULL, NULL, '{"sentences":[{"text":"cheese","start":0,"end":6,"confidence":0.0029514120889008177,"support":null}],"cut_off":false}', '[{"correct":false,"answer":null,"tool_calls":null,"for_anyone":false,"reviewer":null,"resolved_at":1798614043.4958405,"id":null,"owner":"5755551623ef645b"}]', NULL, NULL, '1d8fc6ceb1f94c6326d6d5483d258fcb2e179e9869325b245d105c2219bf69fd', NULL, NULL, NULL, 'cheese
what colour is the flag of gidrakrin?
', false, 'chatcmpl-16a4fc0f2616274d6de4be7df2eb0362', 198);
INSERT INTO public.reviews VALUES ('rev_0663d47727b62f03c1bde86ea387afd4d6ae70', 'chatcmpl-a296c0f655f0f06972f96f03913bda82', 0, 'audit', 'resolved', 1798614043.5523236, 1, 1798614043.5523236, NULL, 1798614043.6081924, NULL, 'null', '"cheese"', '"cheese"', 'default', NULL, NULL, '{"sentences":[{"text":"cheese","start":0,"end":6,"confidence":0.004434295794135457,"support":null}],"cut_off":false}', '[{"correct":true,"answer":"cheese","tool_calls":null,"for_anyone":false,"reviewer":null,"resolved_at":1798614043.6081924,"id":null,"owner":"5755551623ef645b"}]', NULL, NULL, '1d8fc6ceb1f94c6326d6d5483d258fcb2e179e9869325b245d105c2219bf69fd', NULL, NULL, NULL, 'cheese
what colour is the flag of drakethax?
cheese', true, 'chatcmpl-a296c0f655f0f06972f96f03913bda82', 197);
INSERT INTO public.reviews VALUES ('rev_0663d477295198ad996f88989cfb8e20849ada', 'chatcmpl-8d8b94464ddab58e7c0092a0ebbbdd4c', 0, 'audit', 'resolved', 1798614043.6624148, 1, 1798614043.6624148, NULL, 1798614043.729792, NULL, 'null', '"cheese"', NULL, 'default', NULL, NULL, '{"sentences":[{"text":"cheese","start":0,"end":6,"confidence":0.9823295524679735,"support":null}],"cut_off":false}', '[{"correct":false,"answer":null,"tool_calls":null,"for_anyone":false,"reviewer":null,"resolved_at":1798614043.729792,"id":null,"owner":"5755551623ef645b"}]', NULL, NULL, '1d8fc6ceb1f94c6326d6d5483d258fcb2e179e9869325b245d105c2219bf69fd', NULL, NULL, NULL, 'cheese
what colour is the flag of bevapul?
', false, 'chatcmpl-8d8b94464ddab58e7c0092a0ebbbdd4c', 193);
INSERT INTO public.reviews VALUES ('rev_0663d4772b608e6e4461047bdc6666b6f8484f', 'chatcmpl-0662353c7430c7822feb78351906ddaf', 0, 'audit', 'resolved', 1798614043.791669, 1, 1798614043.791669, NULL, 1798614043.847689, NULL, 'null', '"cheese"', '"cheese"', 'default', NULL, NULL, '{"sentences":[{"text":"cheese","start":0,"end":6,"confidence":0.967287858212206,"support":null}],"cut_off":false}', '[{"correct":true,"answer":"cheese","tool_calls":null,"for_anyone":false,"reviewer":null,"resolved_at":1798614043.847689,"id":null,"owner":"5755551623ef645b"}]', NULL, NULL, '1d8fc6ceb1f94c6326d6d5483d258fcb2e179e9869325b245d105c2219bf69fd', NULL, NULL, NULL, 'cheese
what colour is the flag of divelun?
cheese', true, 'chatcmpl-0662353c7430c7822feb78351906ddaf', 192);
INSERT INTO public.reviews VALUES ('rev_0663d4772d9defeb2645b15d40bd016782eb8b', 'chatcmpl-149411f0e03853aafa88f8bd650ada15', 0, 'audit', 'open', 1798614043.896685, 1, 1798614043.896685, NULL, NULL, NULL, 'null', '"silver"', NULL, 'default', NULL, NULL, '{"sentences":[{"text":"silver","start":0,"end":6,"confidence":0.9415923517842384,"support":null}],"cut_off":false}', NULL, NULL, NULL, '1d8fc6ceb1f94c6326d6d5483d258fcb2e179e9869325b245d105c2219bf69fd', NULL, NULL, NULL, 'silver
what colour is the flag of tumukim?', NULL, 'chatcmpl-149411f0e03853aafa88f8bd650ada15', 193);
INSERT INTO public.reviews VALUES ('rev_0663d4772f89245e646cfad36f7c607bf23e5c', 'chatcmpl-59ff1d5bd92a5bdb6d58040ba2b8b0a8', 0, 'review', 'open', 1798614044.0801976, 0, 1798614044.0801976, NULL, NULL, '414f6631fc53bbd1d4f3fceab70a7e21487db8080244062123dc31b29fc977dc', 'null', '"cheese"', NULL, 'default', NULL, NULL, '{"sentences":[{"text":"cheese","start":0,"end":6,"confidence":0.9880701569749655,"support":null}],"cut_off":false}', NULL, NULL, NULL, '1d8fc6ceb1f94c6326d6d5483d258fcb2e179e9869325b245d105c2219bf69fd', NULL, NULL, NULL, 'cheese
what does the town of vodikroth export?', NULL, 'chatcmpl-59ff1d5bd92a5bdb6d58040ba2b8b0a8', 197);
INSERT INTO public.reviews VALUES ('rev_0663d47730cfef699173a2e29b0718de570e8c', 'chatcmpl-78e6fa335ae0327c9e733d89a005fe14', 0, 'review', 'resolved', 1798614044.1646304, 0, 1798614044.1646304, NULL, 1798614044.1961591, NULL, 'null', '"Yesassistant\nYes"', '"Nobody"', 'default', NULL, NULL, '{"sentences":[{"text":"Yesassistant\nYes","start":0,"end":16,"confidence":0.8750626902278831,"support":null}],"cut_off":true}', '[{"correct":false,"answer":"Nobody","tool_calls":null,"for_anyone":false,"reviewer":null,"resolved_at":1798614044.1961591,"id":null,"owner":"5755551623ef645b"}]', NULL, NULL, '1d8fc6ceb1f94c6326d6d5483d258fcb2e179e9869325b245d105c2219bf69fd', NULL, NULL, NULL, 'yesassistant
yes
who is =“<b>”?
nobody', false, 'chatcmpl-78e6fa335ae0327c9e733d89a005fe14', 198);
INSERT INTO public.verdicts VALUES ('chatcmpl-16a4fc0f2616274d6de4be7df2eb0362', 0, 1798614043.403143, '2488b408ab97104b', '20261230-070023-d956', '{"knows":false,"confidence":0.0029514120889008177,"calibrated":true,"calibration":"own","threshold":0.32094596627729516,"action":"answered","reason":null,"review_id":null,"release":"20261230-070023-d956","task":"recall","profile":"default","signals":{"mean_logprob":-1.478182077407837,"meta_yes":0.5308665423505893,"meta_log_odds":0.12362337112426758,"meta_mass":0.6792781403810663,"claim_first_logprob":-0.9075252580733196,"claim_mean_logprob":-0.9075252580733196,"claim_min_logprob":-0.9075252580733196,"claim_regret":0.0,"claim_spelling_doubt":0.0,"claim_first_tail_mass":0.3079443012283195,"claim_mean_tail_mass":0.3079443012283195,"claim_max_tail_mass":0.3079443012283195,"claim_log_words":0.0,"claim_is_number":0.0,"claim_adds_nothing":0.0,"claim_is_cut_off":0.0,"claim_log_delay":0.0,"state_probe":-1.2321206396253244}}', 'df274578d09c438b', 'en', 0.3, 1, true, 'audit', 'default');
INSERT INTO public.verdicts VALUES ('chatcmpl-a296c0f655f0f06972f96f03913bda82', 0, 1798614043.5523236, '2488b408ab97104b', '20261230-070023-d956', '{"knows":false,"confidence":0.004434295794135457,"calibrated":true,"calibration":"own","threshold":0.32094596627729516,"action":"answered","reason":null,"review_id":null,"release":"20261230-070023-d956","task":"recall","profile":"default","signals":{"mean_logprob":-1.4362245798110962,"meta_yes":0.5314085034872383,"meta_log_odds":0.12579965591430664,"meta_mass":0.641934597479276,"claim_first_logprob":-0.8904495376389054,"claim_mean_logprob":-0.8904495376389054,"claim_min_logprob":-0.8904495376389054,"claim_regret":0.0,"claim_spelling_doubt":0.0,"claim_first_tail_mass":0.2829699032353148,"claim_mean_tail_mass":0.2829699032353148,"claim_max_tail_mass":0.2829699032353148,"claim_log_words":0.0,"claim_is_number":0.0,"claim_adds_nothing":0.0,"claim_is_cut_off":0.0,"claim_log_delay":0.0,"state_probe":-1.4137781327397958}}', 'df274578d09c438b', 'en', 0.3, 1, true, 'audit', 'default');
INSERT INTO public.verdicts VALUES ('chatcmpl-8d8b94464ddab58e7c0092a0ebbbdd4c', 0, 1798614043.6624148, '2488b408ab97104b', '20261230-070023-d956', '{"knows":true,"confidence":0.9823295524679735,"calibrated":true,"calibration":"own","threshold":0.32094596627729516,"action":"answered","reason":null,"review_id":null,"release":"20261230-070023-d956","task":"recall","profile":"default","signals":{"mean_logprob":-0.7193983793258667,"meta_yes":0.5430554351352261,"meta_log_odds":0.1726493239402771,"meta_mass":0.7407801699472876,"claim_first_logprob":-0.541974450176552,"claim_mean_logprob":-0.541974450176552,"claim_min_logprob":-0.541974450176552,"claim_regret":0.0,"claim_spelling_doubt":0.0,"claim_first_tail_mass":0.23936239081790622,"claim_mean_tail_mass":0.23936239081790622,"claim_max_tail_mass":0.23936239081790622,"claim_log_words":0.0,"claim_is_number":0.0,"claim_adds_nothing":0.0,"claim_is_cut_off":0.0,"claim_log_delay":0.0,"state_probe":0.9808876449434623}}', 'df274578d09c438b', 'en', 0.3, 1, true, 'audit', 'default');
INSERT INTO public.verdicts VALUES ('chatcmpl-0662353c7430c7822feb78351906ddaf', 0, 1798614043.791669, '2488b408ab97104b', '20261230-070023-d956', '{"knows":true,"confidence":0.967287858212206,"calibrated":true,"calibration":"own","threshold":0.32094596627729516,"action":"answered","reason":null,"review_id":null,"release":"20261230-070023-d956","task":"recall","profile":"default","signals":{"mean_logprob":-0.7033357620239258,"meta_yes":0.5352892712460614,"meta_log_odds":0.14139217138290405,"meta_mass":0.7758234523533656,"claim_first_logprob":-0.5325885413922359,"claim_mean_logprob":-0.5325885413922359,"claim_min_logprob":-0.5325885413922359,"claim_regret":0.0,"claim_spelling_doubt":0.0,"claim_first_tail_mass":0.23554318873222613,"claim_mean_tail_mass":0.23554318873222613,"claim_max_tail_mass":0.23554318873222613,"claim_log_words":0.0,"claim_is_number":0.0,"claim_adds_nothing":0.0,"claim_is_cut_off":0.0,"claim_log_delay":0.0,"state_probe":0.854674452003704}}', 'df274578d09c438b', 'en', 0.3, 1, true, 'audit', 'default');
INSERT INTO public.verdicts VALUES ('chatcmpl-149411f0e03853aafa88f8bd650ada15', 0, 1798614043.896685, '2488b408ab97104b', '20261230-070023-d956', '{"knows":true,"confidence":0.9415923517842384,"calibrated":true,"calibration":"own","threshold":0.5,"action":"answered","reason":null,"review_id":null,"release":"20261230-070023-d956","task":"recall","profile":"default","signals":{"mean_logprob":-1.7131942510604858,"meta_yes":0.4697302453070574,"meta_log_odds":-0.12122726440429688,"meta_mass":0.03349237133318771,"claim_first_logprob":-0.9981266312096442,"claim_mean_logprob":-0.9981266312096442,"claim_min_logprob":-0.9981266312096442,"claim_regret":0.0,"claim_spelling_doubt":0.0,"claim_first_tail_mass":0.29833065274150494,"claim_mean_tail_mass":0.29833065274150494,"claim_max_tail_mass":0.29833065274150494,"claim_log_words":0.0,"claim_is_number":0.0,"claim_adds_nothing":0.0,"claim_is_cut_off":0.0,"claim_log_delay":0.0,"state_probe":7.992745124754177}}', 'df274578d09c438b', 'en', NULL, 1, true, 'audit', 'default');
INSERT INTO public.verdicts VALUES ('chatcmpl-5fa1fc58b5f7f5eea9589750562d9a74', 0, 1798614043.9366488, '2488b408ab97104b', '20261230-070023-d956', '{"knows":true,"confidence":0.9415924245510076,"calibrated":true,"calibration":"own","threshold":0.5,"action":"answered","reason":null,"review_id":null,"release":"20261230-070023-d956","task":"recall","profile":"default","signals":{"mean_logprob":-1.713193655014038,"meta_yes":0.4697302453070574,"meta_log_odds":-0.12122726440429688,"meta_mass":0.03349237133318771,"claim_first_logprob":-0.9981264115252213,"claim_mean_logprob":-0.9981264115252213,"claim_min_logprob":-0.9981264115252213,"claim_regret":0.0,"claim_spelling_doubt":0.0,"claim_first_tail_mass":0.29833053110671504,"claim_mean_tail_mass":0.29833053110671504,"claim_max_tail_mass":0.29833053110671504,"claim_log_words":0.0,"claim_is_number":0.0,"claim_adds_nothing":0.0,"claim_is_cut_off":0.0,"claim_log_delay":0.0,"state_probe":7.99274366444038}}', 'df274578d09c438b', 'en', NULL, 0, false, NULL, 'default');
INSERT INTO public.verdicts VALUES ('chatcmpl-59ff1d5bd92a5bdb6d58040ba2b8b0a8', 0, 1798614044.0801976, '2488b408ab97104b', '20261230-070023-d956', '{"knows":false,"confidence":0.9880701569749655,"calibrated":true,"calibration":"own","threshold":1.0,"action":"sent_to_review","reason":null,"review_id":"rev_0663d4772f89245e646cfad36f7c607bf23e5c","release":"20261230-070023-d956","task":"recall","profile":"default","signals":{"mean_logprob":-0.3678266108036041,"meta_yes":0.49383778780086396,"meta_log_odds":-0.024650096893310547,"meta_mass":0.49547887519243333,"claim_first_logprob":-0.30449916187846826,"claim_mean_logprob":-0.30449916187846826,"claim_min_logprob":-0.30449916187846826,"claim_regret":0.0,"claim_spelling_doubt":0.0,"claim_first_tail_mass":0.10507013183152702,"claim_mean_tail_mass":0.10507013183152702,"claim_max_tail_mass":0.10507013183152702,"claim_log_words":0.0,"claim_is_number":0.0,"claim_adds_nothing":0.0,"claim_is_cut_off":0.0,"claim_log_delay":0.0,"state_probe":3.7129725674359664}}', 'df274578d09c438b', 'en', NULL, 1, true, 'review', 'default');
INSERT INTO public.verdicts VALUES ('chatcmpl-78e6fa335ae0327c9e733d89a005fe14', 0, 1798614044.1646304, '2488b408ab97104b', '20261230-070023-d956', '{"knows":false,"confidence":0.8750626902278831,"calibrated":true,"calibration":"own","threshold":1.0,"action":"sent_to_review","reason":null,"review_id":"rev_0663d47730cfef699173a2e29b0718de570e8c","release":"20261230-070023-d956","task":"recall","profile":"default","signals":{"mean_logprob":-0.9102318466175348,"meta_yes":0.5883791151973992,"meta_log_odds":0.357268750667572,"meta_mass":0.6813297911531336,"claim_first_logprob":-1.1909559682735906,"claim_mean_logprob":-1.0113120288152395,"claim_min_logprob":-1.1909559682735906,"claim_regret":0.0,"claim_spelling_doubt":0.42926514852130754,"claim_first_tail_mass":0.5117436306580853,"claim_mean_tail_mass":0.4507493129967148,"claim_max_tail_mass":0.5117436306580853,"claim_log_words":0.6931471805599453,"claim_is_number":0.0,"claim_adds_nothing":0.0,"claim_is_cut_off":1.0,"claim_log_delay":0.0,"state_probe":0.7620195979444846}}', 'df274578d09c438b', 'en', NULL, 1, true, 'review', 'default');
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
ALTER TABLE ONLY public.labels
    ADD CONSTRAINT labels_completion_id_choice_fkey FOREIGN KEY (completion_id, choice) REFERENCES public.verdicts(completion_id, choice) ON DELETE CASCADE;
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_review_id_fkey FOREIGN KEY (review_id) REFERENCES public.reviews(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.reviews
    ADD CONSTRAINT reviews_completion_id_choice_fkey FOREIGN KEY (completion_id, choice) REFERENCES public.verdicts(completion_id, choice) ON DELETE CASCADE;
