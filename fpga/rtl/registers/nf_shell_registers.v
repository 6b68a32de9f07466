// Generated from fpga/registers/shell.yaml by `make reference`.
`default_nettype none

module nf_shell_registers #(parameter WIDTH = 0, parameter REGIONS = 0, parameter CHAINS = 0, parameter PATHS = 0) (
    input  wire clk,
    input  wire rst,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire reg_write,
    input  wire reg_read,
    output reg  [31:0] reg_rdata,
    output reg  reg_done,
    output reg  [31:0] scratch,
    output reg  [7:0] control_running,
    output reg  [7:0] control_open,
    output reg  control_bank,
    output reg  control_epoch,
    output reg  control_lossless,
    output reg  control_holding,
    output wire forget_paths,
    output reg  forget_paths_start,
    input  wire forget_paths_done,
    output reg  [7:0] selected_slot,
    output reg  [2:0] selected_region,
    input  wire [31:0] reasons,
    input  wire [47:0] now,
    input  wire [7:0] state_empty,
    input  wire [7:0] state_isolated,
    input  wire [7:0] state_awake,
    input  wire [7:0] state_silent,
    input  wire state_ready,
    input  wire state_settled,
    input  wire state_events,
    input  wire state_diverting,
    input  wire [47:0] received,
    input  wire [47:0] sent,
    input  wire [47:0] misframed,
    input  wire [31:0] room_queued,
    input  wire [31:0] room_lost,
    output wire [31:0] path_key,
    output wire [71:0] path_route,
    output wire path_reverse,
    output wire path_held,
    output wire path_valid,
    output wire [15:0] path_bucket,
    output wire [1:0] path_way,
    output wire path_bank,
    output reg  path_start,
    input  wire path_done,
    output reg  seen_write,
    output wire [95:0] seen_wdata,
    output reg  seen_read,
    input  wire [95:0] seen_rdata,
    input  wire seen_done,
    output reg  event_read,
    input  wire [259:0] event_rdata,
    input  wire event_done,
    output wire [4:0] drops_index,
    output reg  drops_write,
    output wire [47:0] drops_wdata,
    output reg  drops_read,
    input  wire [47:0] drops_rdata,
    input  wire drops_done
);
    reg [15:0] address;
    reg [31:0] data;
    reg [287:0] buffer = 0;
    reg [3:0] word;
    reg asked, writing, reading, is_read, readable, waiting, answering;
    reg at_identity;
    reg at_width;
    reg at_regions;
    reg at_chains;
    reg at_paths;
    reg at_scratch, scratch_commit;
    reg at_control, control_commit;
    reg at_forget_paths;
    reg at_selected, selected_commit;
    reg at_reasons;
    reg at_now;
    reg at_state;
    reg at_received;
    reg at_sent;
    reg at_misframed;
    reg at_room;
    reg at_path;
    reg at_seen;
    reg at_event;
    reg at_drops;

    wire unused = &{address, waiting, is_read};
    assign forget_paths = buffer[0:0];
    assign {path_bank, path_way, path_bucket, path_valid, path_held, path_reverse, path_route, path_key} = buffer[125:0];
    assign seen_wdata = buffer[95:0];
    assign drops_index = address[5:1];
    assign drops_wdata = buffer[47:0];

    always @(posedge clk) begin
        asked <= reg_write || reg_read;
        if (reg_write || reg_read) begin
            {address, data, is_read} <= {reg_addr, reg_wdata, reg_read};
            at_identity <= reg_addr[15:0] == 16'd0;
            at_width <= reg_addr[15:0] == 16'd1;
            at_regions <= reg_addr[15:0] == 16'd2;
            at_chains <= reg_addr[15:0] == 16'd3;
            at_paths <= reg_addr[15:0] == 16'd4;
            at_scratch <= reg_addr[15:0] == 16'd5;
            at_control <= reg_addr[15:0] == 16'd6;
            at_forget_paths <= reg_addr[15:0] == 16'd7;
            at_selected <= reg_addr[15:0] == 16'd8;
            at_reasons <= reg_addr[15:0] == 16'd9;
            at_now <= reg_addr[15:1] == 15'd5;
            at_state <= reg_addr[15:1] == 15'd6;
            at_received <= reg_addr[15:1] == 15'd7;
            at_sent <= reg_addr[15:1] == 15'd8;
            at_misframed <= reg_addr[15:1] == 15'd9;
            at_room <= reg_addr[15:1] == 15'd10;
            at_path <= reg_addr[15:2] == 14'd6;
            at_seen <= reg_addr[15:2] == 14'd7;
            at_event <= reg_addr[15:4] == 12'd2;
            at_drops <= reg_addr[15:6] == 10'd1;
        end
        {writing, reading} <= {asked && !is_read, asked && is_read};
        word <= address[3:0] & (({4{at_now}} & 4'd1) | ({4{at_state}} & 4'd1) | ({4{at_received}} & 4'd1) | ({4{at_sent}} & 4'd1) | ({4{at_misframed}} & 4'd1) | ({4{at_room}} & 4'd1) | ({4{at_path}} & 4'd3) | ({4{at_seen}} & 4'd3) | ({4{at_event}} & 4'd15) | ({4{at_drops}} & 4'd1));
        readable <= at_identity || at_width || at_regions || at_chains || at_paths || at_scratch || at_control || at_selected || at_reasons || at_now || at_state || at_received || at_sent || at_misframed || at_room || at_seen || at_event || at_drops;
        answering <= writing || reading;
        reg_done <= answering;
        if (answering) reg_rdata <= readable && word < 9 ? buffer[word * 32 +: 32] : 32'd0;
        if (writing && word == 0) buffer[31:0] <= data;
        if (writing && word == 1) buffer[63:32] <= data;
        if (writing && word == 2) buffer[95:64] <= data;
        if (writing && word == 3) buffer[127:96] <= data;
        if (writing && word == 4) buffer[159:128] <= data;
        if (writing && word == 5) buffer[191:160] <= data;
        if (writing && word == 6) buffer[223:192] <= data;
        if (writing && word == 7) buffer[255:224] <= data;
        if (writing && word == 8) buffer[287:256] <= data;

        if (reading && at_identity) buffer[31:0] <= 32'h47fc3b99;

        if (reading && at_width) buffer[31:0] <= WIDTH;

        if (reading && at_regions) buffer[31:0] <= REGIONS;

        if (reading && at_chains) buffer[31:0] <= CHAINS;

        if (reading && at_paths) buffer[31:0] <= PATHS;

        if (reading && at_scratch) buffer[31:0] <= scratch;
        scratch_commit <= writing && at_scratch;
        if (scratch_commit) scratch <= buffer[31:0];

        if (reading && at_control) buffer[31:0] <= {12'd0, {control_holding, control_lossless, control_epoch, control_bank, control_open, control_running}};
        control_commit <= writing && at_control;
        if (control_commit) {control_holding, control_lossless, control_epoch, control_bank, control_open, control_running} <= buffer[19:0];

        forget_paths_start <= 1'b0;
        if (writing && at_forget_paths) {forget_paths_start, waiting, answering} <= 3'b110;
        if (waiting && at_forget_paths && forget_paths_done) {waiting, answering} <= 2'b01;

        if (reading && at_selected) buffer[31:0] <= {21'd0, {selected_region, selected_slot}};
        selected_commit <= writing && at_selected;
        if (selected_commit) {selected_region, selected_slot} <= buffer[10:0];

        if (reading && at_reasons) buffer[31:0] <= reasons;

        if (reading && at_now && word == 0) buffer[63:0] <= {16'd0, now};

        if (reading && at_state && word == 0) buffer[63:0] <= {28'd0, {state_diverting, state_events, state_settled, state_ready, state_silent, state_awake, state_isolated, state_empty}};

        if (reading && at_received && word == 0) buffer[63:0] <= {16'd0, received};

        if (reading && at_sent && word == 0) buffer[63:0] <= {16'd0, sent};

        if (reading && at_misframed && word == 0) buffer[63:0] <= {16'd0, misframed};

        if (reading && at_room && word == 0) buffer[63:0] <= {room_lost, room_queued};

        path_start <= 1'b0;
        if (writing && at_path && word == 3) {path_start, waiting, answering} <= 3'b110;
        if (waiting && at_path && path_done) {waiting, answering} <= 2'b01;

        seen_write <= 1'b0;
        if (writing && at_seen && word == 2) {seen_write, waiting, answering} <= 3'b110;
        seen_read <= 1'b0;
        if (reading && at_seen && word == 0) {seen_read, waiting, answering} <= 3'b110;
        if (waiting && at_seen && seen_done) {waiting, answering} <= 2'b01;
        if (waiting && at_seen && is_read) buffer[95:0] <= seen_rdata;

        event_read <= 1'b0;
        if (reading && at_event && word == 0) {event_read, waiting, answering} <= 3'b110;
        if (waiting && at_event && event_done) {waiting, answering} <= 2'b01;
        if (waiting && at_event && is_read) buffer[287:0] <= {28'd0, event_rdata};

        drops_write <= 1'b0;
        if (writing && at_drops && word == 1) {drops_write, waiting, answering} <= 3'b110;
        drops_read <= 1'b0;
        if (reading && at_drops && word == 0) {drops_read, waiting, answering} <= 3'b110;
        if (waiting && at_drops && drops_done) {waiting, answering} <= 2'b01;
        if (waiting && at_drops && is_read) buffer[63:0] <= {16'd0, drops_rdata};

        if (rst) begin
            asked <= 1'b0;
            writing <= 1'b0;
            reading <= 1'b0;
            waiting <= 1'b0;
            answering <= 1'b0;
            reg_done <= 1'b0;
            scratch_commit <= 1'b0;
            control_commit <= 1'b0;
            selected_commit <= 1'b0;
            forget_paths_start <= 1'b0;
            path_start <= 1'b0;
            seen_write <= 1'b0;
            seen_read <= 1'b0;
            event_read <= 1'b0;
            drops_write <= 1'b0;
            drops_read <= 1'b0;
            reg_rdata <= 32'd0;
            scratch <= 32'd0;
            {control_holding, control_lossless, control_epoch, control_bank, control_open, control_running} <= 20'd0;
            {selected_region, selected_slot} <= 11'd0;
        end
    end
endmodule

`default_nettype wire
